from riddles.models import Flag
from riddles.services.flags import raise_flag
from tests.support.actions import get_riddle, import_rows, run_queued_jobs
from tests.support.samples import FISH, HORSE

ORIGINAL = {"type": "teaser", "question": "什么东西越洗越脏？", "answer": "水"}
REWORDED = ORIGINAL | {"question": "什么东西会越洗越脏？", "explanation": "洗东西的水"}


def run_scan(client):
    client.post("/review/scan/")
    run_queued_jobs()


def test_scan_flags_rank_below_manual_flags_and_stay_dismissed(reviewer_client, annotator):
    import_rows([ORIGINAL, REWORDED, FISH | {"answer": "星星", "distractors": ["恒星"]}, HORSE])
    run_scan(reviewer_client)
    assert sorted(Flag.objects.values_list("check_id", flat=True)) == ["near-duplicate", "synonym"]
    manual_flag = raise_flag(get_riddle(HORSE).pk, annotator, "unsuitable")
    assert reviewer_client.get("/review/").context["flag"] == manual_flag

    flag_ids = list(Flag.objects.values_list("id", flat=True))
    reviewer_client.post("/review/flags/settle/", {"action": "dismiss", "ticked": flag_ids})
    run_scan(reviewer_client)
    assert list(Flag.objects.values_list("state", flat=True)) == ["dismissed"] * 3


def test_near_duplicate_is_displayed_with_original_and_merged_into_it(reviewer_client):
    import_rows([ORIGINAL, REWORDED])
    run_scan(reviewer_client)
    context = reviewer_client.get("/review/").context
    assert context["similar_riddles"] == [get_riddle(ORIGINAL)]
    form = {"action": "merge", "version": get_riddle(REWORDED).version}
    reviewer_client.post(f"/review/flags/{context['flag'].pk}/settle/", form)
    assert get_riddle(REWORDED).state == "merged"
    assert get_riddle(ORIGINAL).explanation == "洗东西的水"
