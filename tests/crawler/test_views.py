"""Crawls that are started from the crawl list, with the spider replaced by a stored page."""

import zlib

import pytest
from django.utils import timezone

from crawler import services
from crawler.models import Crawl, Page
from riddles.models import Collection
from tests.support.actions import run_queued_jobs

FORM = {"site_or_url": "http://127.0.0.1:1/", "collection": "web", "max_pages": 5, "max_depth": 1}
RIDDLE_HTML = "<p>一口咬掉牛尾巴（打一字） 答案：告</p><p>七十二小时（打一字） 答案：晶</p>"


def run_crawls(monkeypatch, html):
    def store_page(crawl, progress):
        fields = {"packed": zlib.compress(html.encode()), "fetched_at": timezone.now()}
        crawl.pages.create(url=crawl.start_url, state=Page.State.KEPT, **fields)

    monkeypatch.setattr(services, "_fetch_pages", store_page)
    run_queued_jobs()


@pytest.mark.parametrize(
    ("fields", "html", "expected_state"),
    [({"preview": ""}, RIDDLE_HTML, "done"), ({}, "<p>空</p>", "failed")],
)
def test_preview_or_failure_creates_no_collection(
    lead, make_client, monkeypatch, fields, html, expected_state
):
    client = make_client(lead)
    url = client.post("/import/crawls/", FORM | fields).url
    run_crawls(monkeypatch, html)
    context = client.get(url).context
    assert (context["job"].state, context["form"]["collection"].value()) == (expected_state, "web")
    assert not Collection.objects.filter(name="web").exists()
    assert (url in client.get("/import/crawls/").text) == (expected_state == "failed")


def test_import_creates_collection_and_repeated_form_reuses_crawl(lead, make_client, monkeypatch):
    client = make_client(lead)
    (url,) = {client.post("/import/crawls/", FORM).url for _ in range(2)}
    run_crawls(monkeypatch, RIDDLE_HTML)
    collection = Crawl.objects.get().collection
    assert (collection.name, collection.riddles.count()) == ("web", 2)
    client.get(url)
    assert f'action="?collection={collection.pk}"' in client.get("/import/crawls/").text
