"""Entry point of the subprocess that runs one crawl. Twisted's reactor cannot be restarted."""

import logging
import sys
import traceback

import django


def run_spider(crawl_id: int) -> int:
    """Run the spider of a crawl, and return the exit status: 1 if the spider raised an error."""
    django.setup()  # DJANGO_SETTINGS_MODULE is inherited from the parent process.
    from django.conf import settings
    from django.utils import translation
    from scrapy import signals
    from scrapy.crawler import AsyncCrawlerProcess
    from twisted.python.failure import Failure

    from crawler.address_filter import install_address_filter
    from crawler.models import Crawl
    from crawler.scrapy_settings import build_scrapy_settings
    from crawler.spiders import SPIDERS, GenericSpider
    from riddlesmith.runtime.supervisor import exit_with_parent

    exit_with_parent()
    crawl = Crawl.objects.select_related("job").get(pk=crawl_id)
    translation.activate(crawl.job.language if crawl.job else settings.LANGUAGE_CODE)
    blocked_addresses: list[str] = []
    if not crawl.by_command:
        install_address_filter(settings.CRAWL_NETWORKS, blocked_addresses)

    logging.disable()  # Each page's error is stored in its row.
    process = AsyncCrawlerProcess(build_scrapy_settings(crawl.start_url, not crawl.by_command))
    crawler = process.create_crawler(SPIDERS.get(crawl.spider, GenericSpider))
    failures: list[Failure] = []

    def record_failure(failure: Failure) -> None:
        traceback.print_exception(failure.value)
        failures.append(failure)

    crawler.signals.connect(record_failure, signals.spider_error)
    task = process.crawl(crawler, crawl=crawl, blocked_addresses=blocked_addresses)
    process.start(install_signal_handlers=False)
    task.result()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(run_spider(int(sys.argv[1])))
