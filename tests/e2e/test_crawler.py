"""Crawls by real spider processes of stub sites on the loopback interface."""

import json
import re
import ssl
import subprocess
import sys
import time
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.support.live_site import LiveSite
from tests.support.processes import wait_until
from tests.support.samples import SHARED_DIRECTORY, generate_rows, parse_jsonl
from tests.support.stub_site import LAYOUTS, StubSite, build_cmiyu_pages, render_page

RIDDLES = [(row["question"] + "？", row["answer"]) for row in generate_rows(120, "teaser")]
ENVIRONMENT = {
    "RIDDLESMITH_CRAWL_TIMEOUT": "1",
    "RIDDLESMITH_HEARTBEAT_TIMEOUT": "3",
    "RIDDLESMITH_CRAWL_NETWORKS": "127.0.0.1",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Provide a site for commands only: it runs no server and no worker."""
    with LiveSite(tmp_path_factory.mktemp("crawler"), **ENVIRONMENT) as live_site:
        yield live_site


@pytest.fixture
def running_site(tmp_path):
    """Provide a separate site, because workers on `site` would first run its backlog of jobs."""
    with LiveSite(tmp_path, **ENVIRONMENT) as live_site:
        live_site.start_server()
        yield live_site


def run_crawl(site, collection, *arguments):
    result = site.run_command("crawl", *arguments, "--collection", collection, "--json")
    return json.loads(result.stdout)


def export_rows(site, collection):
    output_path = site.directory / "riddles.jsonl"
    site.run_command("export_riddles", "--collection", collection, "--out", output_path)
    return parse_jsonl(output_path.read_bytes())


def export_riddles(site, collection):
    return sorted((row["question"], row["answer"]) for row in export_rows(site, collection))


def render_links(*paths):
    return render_page("".join(f'<a href="{path} ">栏目</a>' for path in paths))


def render_riddles(riddles, layout="labelled", footer=""):
    return render_page(LAYOUTS[layout](riddles) + footer)


def build_slow_pages(indexes, delay_seconds):
    def build_handler(index):
        return lambda _request_count: time.sleep(delay_seconds) or render_riddles([RIDDLES[index]])

    return {f"/{index}": build_handler(index) for index in indexes}


def test_cmiyu_spider_follows_layout_and_recrawls_incrementally(site):
    characters = [("七十二小时 （打一字）", "镕", "謎的注释"), ("旭日东升 （打一数字）", "九", "")]
    categories = {
        "zmmy": characters,
        "njmy": [(*riddle, "") for riddle in RIDDLES[:30]],
        "dwmy": [("耳朵长 （打一动物）", "兔", "")],
    }
    with StubSite(pages := build_cmiyu_pages(categories)) as stub:
        riddle_page, placeholder = pages["/njmy/3.html"], render_page("请稍后")
        pages["/njmy/3.html"] = lambda count: placeholder if count == 1 else riddle_page
        report = run_crawl(site, "cmiyu", "cmiyu", "--base-url", stub.url)
        assert (report["added"], report["failed"]) == (33, [])
        rows = {row["answer"]: row for row in export_rows(site, "cmiyu")}
        types = [rows[answer]["type"] for answer in ("镕", "九", "兔", RIDDLES[0][1])]
        assert types == ["character", "number", "other", "teaser"]
        assert (rows["镕"]["hint"], rows["镕"]["explanation"]) == ("打一字", "謎的注释")
        assert rows["镕"]["source"] == f"{stub.url}/zmmy/0.html"

        characters.append(("一月七日 （打一字）", "脂", ""))
        pages |= build_cmiyu_pages(categories)
        report = run_crawl(site, "cmiyu", "cmiyu", "--base-url", stub.url)
        assert (report["added"], report["duplicates"]) == (1, 33)
        assert stub.request_counts["/zmmy/0.html"] == 1
    site.run_command("undo_import", report["number"])
    assert run_crawl(site, "cmiyu", "cmiyu", "--base-url", stub.url, "--again")["added"] == 1


def test_generic_spider_reads_every_layout_within_section(site):
    pages = {
        f"/my/{index}.html": render_riddles(RIDDLES[4 * index :][:4], layout)
        for index, layout in enumerate(LAYOUTS)
    }
    question_links, answer_pages = "", {"/robots.txt": "User-agent: *\nDisallow: /my/secret"}
    for index, (question, answer) in enumerate(RIDDLES[4 * len(LAYOUTS) :][:3]):
        question_links += f'<p>{question}<a href="/answer/{index}">查看答案</a>'
        answer_pages[f"/answer/{index}"] = render_page(f"<h1>揭晓</h1><p>答案：{answer}")
    pages["/my/list.html"] = render_page(question_links)
    excluded_paths = ["/other/", "/my/a.jpg", "/my/secret.html"]
    pages["/my/"] = render_links(*pages, *excluded_paths, "file:///nowhere", "http://[")
    with StubSite(pages | answer_pages) as stub:
        report = run_crawl(site, "any", "yuwenmi", "--base-url", stub.url)
    assert export_riddles(site, "any") == sorted(RIDDLES[: 4 * len(LAYOUTS) + 3])
    assert stub.request_counts.keys().isdisjoint(excluded_paths)
    assert any("robots.txt forbids" in page["problem"] for page in report["failed"])
    assert all(agent.startswith("Riddlesmith/") for _time, _path, agent in stub.request_log)


def test_crawl_retries_or_reports_errors_and_leaves_endless_pagination(site):
    valid_pages = [render_riddles([riddle]) for riddle in RIDDLES]
    pages = {
        "/429": lambda count: (429, {"Retry-After": "2"}, b"") if count == 1 else valid_pages[0],
        "/500": lambda count: (500, {}, b"") if count < 3 else valid_pages[1],
        "/slow": lambda count: time.sleep(2 * (count == 1)) or valid_pages[2],
        "/dead": (500, {}, b""),
        "/huge": (200, {}, b" " * 6 * 2**20),
        "/deep": "<div>" * 10**5,
        "/loop": (302, {"Location": "/loop"}, b""),
    }
    pages["/"] = render_links(*pages, "/list?p=1")
    for number in range(1, 99):
        next_link = f'<a href="?p={number + 1}">下一页</a>'
        pages[f"/list?p={number}"] = render_riddles([RIDDLES[min(number, 9) + 2]], footer=next_link)
    with StubSite(pages) as stub:
        report = run_crawl(site, "errors", stub.url)
    assert export_riddles(site, "errors") == sorted(RIDDLES[:12])
    errors = {page["url"].removeprefix(stub.url): page["problem"] for page in report["failed"]}
    navigation_paths = {"/hot.html", "/about.html"}  # `render_page` links to them; they are 404s.
    assert errors.keys() - navigation_paths == {"/dead", "/huge", "/deep", "/loop"}
    assert "500" in errors["/dead"]
    assert "larger than 5 MB" in errors["/huge"]
    assert "nests more than" in errors["/deep"]
    times, paths, _agents = zip(*stub.request_log, strict=True)
    assert times[paths.index("/429") + 1] - times[paths.index("/429")] >= 2
    assert "/list?p=20" not in stub.request_counts


def test_crawl_obeys_crawl_delay_and_page_limit(site):
    pages = {f"/{index}": render_riddles([RIDDLES[index]]) for index in range(9)}
    pages |= {"/": render_links(*pages), "/robots.txt": "User-agent: *\nCrawl-delay: 0.3"}
    with StubSite(pages) as stub:
        report = run_crawl(site, "delay", stub.url, "--max-pages", 6)
        assert report["pages"] == len(stub.request_log) - 1 == 6 and report["waiting"]
        assert all(after[0] - before[0] >= 0.3 for before, after in pairwise(stub.request_log))
        assert run_crawl(site, "delay", stub.url, "--max-pages", 2)["added"] == 2


def test_pagination_adds_no_depth_and_depth_limit_is_reported(site):
    pages = {}
    for index, link_text in enumerate(["较早文章 →", "Older posts", "续篇", "再续", ""]):
        link = f'<a href="{index + 1}.html">{link_text}</a>'
        pages[f"/{index}.html"] = render_riddles(RIDDLES[2 * index :][:2], footer=link)
    with StubSite(pages) as stub:
        url = f"{stub.url}/0.html"
        result = site.run_command("crawl", url, "--max-depth", 1, "--collection", "blog")
    assert " 8 added" in result.stdout and "Raise --max-depth" in result.stdout


def test_crawl_handles_base_tag_query_encoding_and_slow_refresh(site):
    refresh_tag = '<meta http-equiv="refresh" content="60; url=/advert">'
    pages = {"/": render_page(f'{refresh_tag}<base href="/in/"><a href="l.asp?t=字谜">字谜</a>')}
    with StubSite(pages | {"/in/l.asp?t=%D7%D6%C3%D5": render_riddles(RIDDLES[:2])}) as stub:
        assert run_crawl(site, "links", stub.url)["added"] == 2


@pytest.mark.parametrize(
    ("pages", "expected_pattern"),
    [
        ({"/": render_page("<p>什么鱼不能吃？<button>查看答案</button>")}, "No riddle was.*script"),
        ({"/robots.txt": "User-agent: Riddlesmith\nDisallow: /"}, "robots.txt forbids"),
        ({"/robots.txt": (503, {}, b"")}, "robots.txt answers with status 503"),
        ({"/robots.txt": (200, {"Content-Length": 99}, b"a")}, "robots.txt: It could not be"),
        ({"/": (429, {"Retry-After": "86400"}, b"")}, "pause of 86400"),
    ],
)
def test_crawl_without_riddles_fails_with_reason(site, pages, expected_pattern):
    with StubSite({"/": render_riddles(RIDDLES)} | pages) as stub:
        result = site.run_command("crawl", stub.url, check=False)
    assert result.returncode == 1
    assert re.search(expected_pattern, result.stderr) and "Traceback" not in result.stderr


def test_preview_of_saved_file_lists_rejected_rows(site, tmp_path):
    (path := tmp_path / "saved.txt").write_text("1、什么鱼不能吃？——木鱼\n2、什么马不会跑？")
    output = site.run_command("crawl", path, "--preview").stdout
    assert "木鱼" in output and "Row 2: No question" in output


def test_crawl_rejects_self_signed_certificate(site, tmp_path):
    pem_path = tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    command += ["-keyout", pem_path, "-out", pem_path]
    subprocess.run(command, check=True, capture_output=True)
    (tls_context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem_path)
    with StubSite({"/": render_riddles(RIDDLES)}, tls_context=tls_context) as stub:
        assert "certificate" in site.run_command("crawl", stub.url, check=False).stderr
    assert not stub.request_counts


def test_killed_crawl_resumes_without_refetching(site):
    pages = build_slow_pages(range(60), 0.02)
    with StubSite(pages | {"/": render_links(*pages)}) as stub:
        site.spawn_command("crawl", stub.url, "--collection", "killed")
        wait_until(lambda: len(stub.request_counts) > 25)
        site.kill_processes()
        assert len(stub.request_counts) < 60
        assert run_crawl(site, "killed", stub.url)["added"] == 60
    assert sum(stub.request_counts[path] for path in pages) <= 61
    assert stub.request_counts["/"] == 1


def test_real_riddles_round_trip_through_stub_site_and_make_fair_release(site):
    paths = sorted((SHARED_DIRECTORY / "data" / "crawled").glob("*.txt"))
    if not paths:
        pytest.skip("The crawled riddles have no licence, so they are not in the repository.")
    riddles = re.findall("问题：(.*)\n答案:(.*)", "".join(path.read_text() for path in paths))
    result = site.run_command("import_riddles", *paths, "--collection", "files", "--json")
    report = json.loads(result.stdout)
    assert report["read"] == len(riddles)
    assert report["rejected"] == sum(not question for question, _answer in riddles)
    site.run_command("release", "files", "--collection", "files", "--include-unwritten")
    site.run_command("export", "files", "--out", output_directory := site.directory / "release")
    checker_path = SHARED_DIRECTORY / "tools" / "check_release.py"
    subprocess.run([sys.executable, checker_path, output_directory, "--fair"], check=True)

    layouts, pages = [layout for layout in LAYOUTS if layout != "alert"], {}
    for index in range(len(riddles) // 40 + 1):
        layout = layouts[index % len(layouts)]
        pages[f"/my/{index}.html"] = render_riddles(riddles[40 * index :][:40], layout)
    with StubSite(pages | {"/my/": render_links(*pages)}) as stub:
        run_crawl(site, "site", f"{stub.url}/my/")
    expected, actual = set(export_riddles(site, "files")), set(export_riddles(site, "site"))
    print(f"Exact: {len(expected & actual)} of {len(expected)}; others: {len(actual - expected)}")
    assert len(expected & actual) >= 0.99 * len(expected)
    assert not re.search("首页|版权所有|联系我们|当前位置|精选|爱猜谜", str(actual))


def test_browser_previews_filters_cancels_and_retries_crawl(running_site, open_page):
    page = open_page(running_site, running_site.register_lead())

    def request_preview(url):
        page.goto("/import/crawls/")
        page.fill("#id_site_or_url", url)
        page.fill("#id_collection", "web")
        page.get_by_role("button", name="Preview one page").click()

    pages = build_slow_pages(range(1, 60), 0.05)
    pages["/"] = render_riddles(RIDDLES[:1], footer=render_links(*pages))
    with (
        StubSite({"/": render_riddles(RIDDLES)}, "127.0.0.2") as blocked_stub,
        StubSite(pages) as stub,
    ):
        pages["/redirect"] = (302, {"Location": blocked_stub.url}, b"")
        for url in (blocked_stub.url, f"{stub.url}/redirect"):
            request_preview(url)
            expect(page.get_by_role("alert")).to_contain_text("127.0.0.2 is a private address")
        assert not blocked_stub.request_counts
        request_preview("file:///nowhere")
        expect(page.locator(".errorlist")).to_contain_text("http://")

        request_preview(stub.url)
        expect(page.locator("table")).to_contain_text(RIDDLES[0][0])
        page.get_by_role("button", name="Start crawling").click()
        expect(page.locator("#riddle-count")).not_to_have_text("0")
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Retry").click()
        page.get_by_role("link", name="Import report").click()
        expect(page.locator("#added")).to_have_text("60")
