from django.utils.translation import gettext_noop

from crawler.models import Crawl
from crawler.services import execute_crawl, import_pages
from riddlesmith.jobs.registry import register_job
from riddlesmith.progress import ProgressCallback


@register_job("crawl", gettext_noop("Crawl"))
def run_crawl_job(progress: ProgressCallback, crawl: int) -> str:
    """Fetch a crawl's pages, import or preview their riddles, and return the crawl's URL."""
    execute_crawl(instance := Crawl.objects.get(pk=crawl), progress)
    return instance.get_absolute_url()


@register_job("import_crawl", gettext_noop("Import a crawl's pages"))
def run_import_job(progress: ProgressCallback, crawl: int) -> str:
    """Import the riddles of a crawl's stored pages, and return the crawl's URL."""
    import_pages(instance := Crawl.objects.get(pk=crawl), progress)
    return instance.get_absolute_url()
