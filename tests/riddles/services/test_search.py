from riddles.models import Collection, Riddle
from riddles.services.search import build_search_index, get_or_enqueue_index, search_riddles
from riddlesmith.jobs.models import Job
from riddlesmith.progress import ignore_progress
from tests.riddles.helpers import edit_riddle
from tests.support.actions import get_riddle, import_rows
from tests.support.samples import FISH, HORSE, generate_rows


def test_search_finds_riddles_changed_after_indexing(lead, monkeypatch):
    monkeypatch.setattr("riddles.services.search.MAX_UNINDEXED_COUNT", 10)
    import_rows([*generate_rows(40), FISH])
    assert Job.objects.filter(kind="index").count() == 1
    build_search_index(collection := Collection.get_by_name("main"), ignore_progress)
    edit_riddle(Riddle.objects.earliest("id"), lead, question="鲸鱼喷水")
    import_rows([HORSE])
    assert get_or_enqueue_index(collection)
    expected_counts = {"鱼": 2, "魚 什么": 1, "鲸": 1, "木马": 1, "鱼木": 0, "𠮷": 0}
    for query, expected_count in expected_counts.items():
        assert search_riddles(Riddle.objects.all(), collection, query).count() == expected_count


def test_edits_in_other_collection_do_not_invalidate_index(lead, monkeypatch):
    import_rows([FISH])
    import_rows([HORSE], collection="other")
    build_search_index(collection := Collection.get_by_name("main"), ignore_progress)
    monkeypatch.setattr("riddles.services.search.MAX_UNINDEXED_COUNT", 2)
    for number in range(3):
        edit_riddle(get_riddle(HORSE), lead, explanation=str(number))
    _index, unindexed_ids = get_or_enqueue_index(collection)
    assert not unindexed_ids and not Job.objects.filter(kind="index").exists()
