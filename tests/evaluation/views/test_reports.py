from django.db import connection
from django.test.utils import CaptureQueriesContext

from riddles.models import Flag
from tests.evaluation.helpers import list_test_items, upload_run
from tests.support.actions import make_release


def test_report_query_count_is_constant_and_reads_no_prediction(release, reviewer, make_client):
    client, query_counts = make_client(reviewer), []
    client.get(f"/reports/{release.pk}/")
    for run_count in (2, 12):
        for index in range(run_count):
            upload_run(release, f"model {index}", [index])
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/reports/{release.pk}/").status_code == 200
        assert not any("evaluation_prediction" in query["sql"] for query in queries)
        query_counts.append(len(queries))
    assert query_counts[0] == query_counts[1]


def test_report_pages_link_to_runs_items_and_other_releases(release, reviewer, make_client):
    client, run = make_client(reviewer), upload_run(release, "model", [0])
    url, other_release = f"/reports/{release.pk}/", make_release("v2")
    report_page, items_page = client.get(url).text, client.get(f"{url}items/").text
    assert f'href="{url}errors/?a={run.pk}"' in report_page and "charts/types.svg" in report_page
    assert f'href="{url}errors/?item={list_test_items(release)[0].pk}"' in items_page
    assert f'href="{url}items/" aria-current="page"' in items_page
    assert f'href="/reports/{other_release.pk}/items/"' in items_page


def test_error_browser_filters_compares_and_flags(release, reviewer, make_client):
    items, client = list_test_items(release), make_client(reviewer)
    first, second = (
        upload_run(release, "甲", [0, 1, 19]),
        upload_run(release, "乙", [1, 2], offset=2),
    )
    url, runs = f"/reports/{release.pk}/errors/", {"a": first.pk, "b": second.pk}

    def find_indices(**query):
        page = client.get(url, runs | query)
        assert "因为 甲" in page.text or not page.context["cases"]
        return [items.index(case.item) for case in page.context["cases"]]

    expected = {"a": [0, 1, 19], "b": [1, 2], "only-a": [0, 19], "only-b": [2], "both": [1]}
    expected |= {"models": [1], "invalid": [0, 1, 19]}
    assert {condition: find_indices(wrong=condition) for condition in expected} == expected
    assert find_indices(type="teaser") == [i for i in (0, 1, 19) if items[i].type == "teaser"]
    option = items[19].choices[(items[19].label + 1) % 5]
    assert 19 in find_indices(option=f" {option} ")
    assert find_indices(option="没有") == find_indices(origin="global") == []
    assert find_indices(item=items[7].pk) == [7]
    assert "Only A right: 1 · Only B right: 2 · Items: 20" in client.get(url, runs).text

    form = {"kind": "overlap", "option": option}
    response = client.post(f"/reports/items/{items[19].pk}/flag/?a={first.pk}", form)
    assert response.url == f"{url}?a={first.pk}"
    assert Flag.objects.get(raised_by=reviewer).riddle == items[19].riddle


def test_error_browser_asks_for_second_run_that_filter_needs(release, reviewer, make_client):
    client, run = make_client(reviewer), upload_run(release, "model", [0])
    for condition in ("a", "b", "only-a", "only-b", "both"):
        page = client.get(f"/reports/{release.pk}/errors/", {"a": run.pk, "wrong": condition})
        expected = (1, False) if condition == "a" else (0, True)
        assert (len(page.context["cases"]), "Select run B" in page.text) == expected
