import pytest

from tests.support.actions import get_riddle, import_rows, make_release
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, generate_rows


@pytest.fixture
def list_answers(annotator, make_client):
    """Return a function that lists the answers on the riddle list for some query parameters."""
    import_rows([FISH | {"distractors": FISH_OPTIONS}, HORSE, {"question": "100%", "answer": "全"}])
    client = make_client(annotator)
    return lambda **query: [r.answer for r in client.get("/riddles/", query).context["page"]]


@pytest.mark.parametrize(
    ("query", "expected_answers"),
    [
        ("鱼", ["木鱼"]),
        ("魚", ["木鱼"]),
        ("鳕鱼", ["木鱼"]),
        ("木 跑", ["木马"]),
        ("%", ["全"]),
        ("_", []),
    ],
)
def test_list_matches_all_query_words(list_answers, query, expected_answers):
    assert list_answers(q=query) == expected_answers


def test_list_filters_by_type_status_and_split(list_answers):
    assert list_answers(type="teaser", show="lacking") == ["木马"]
    assert list_answers(show="unknown") == ["木鱼", "木马", "全"]
    for query in ({"type": "none"}, {"show": "retired"}, {"show": "flagged"}, {"split": "test"}):
        assert list_answers(**query) == []
    import_rows(generate_rows(40))
    make_release()
    assert len(list_answers(split="test")) == 4


def test_list_stops_counting_at_limit(lead, make_client, monkeypatch):
    monkeypatch.setattr("riddlesmith.web.pagination.COUNT_LIMIT", 60)
    import_rows(generate_rows(100, hint="打一字"))
    client = make_client(lead)
    assert '"match-count">60</span>+' in client.get("/riddles/?q=打一字").text
    assert '"match-count">100</span><' in client.get("/riddles/?q=打一字&page=3").text


def test_list_renders_only_results_for_htmx(annotator, make_client):
    import_rows([FISH])
    headers = {"HX-Request": "true", "HX-Target": "results"}
    html = make_client(annotator).get("/riddles/", headers=headers).text
    assert FISH["question"] in html and "<h1>" not in html


def test_pages_escape_riddle_text(annotator, make_client):
    row = FISH | {"question": "<script>alert(1)</script>", "answer": '"><svg onload=x>'}
    import_rows([row])
    for url in ("/riddles/", get_riddle(row).get_absolute_url(), "/write/"):
        html = make_client(annotator).get(url).text
        assert "alert(1)" in html and "<script>alert" not in html and "<svg onload" not in html


def test_home_page_suggests_next_step(lead, make_client):
    client = make_client(lead)
    assert "Load the starter set" in client.get("/").text
    import_rows(generate_rows(20))
    assert client.get("/").context["next_step"] == "release"
    make_release()
    assert client.get("/").context["next_step"] == "evaluate"
    import_rows([FISH])
    assert client.get("/").context["next_step"] == "write"
