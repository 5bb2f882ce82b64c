import pytest

from annotation.models import Verdict
from annotation.selectors.queues import get_check_queue
from annotation.services.item_checks import create_check_plan
from riddles.models import Change, Flag, Item
from riddles.releases.services import build_release
from riddles.services.riddles import deactivate_riddle, record_locked_change, reject_option
from riddlesmith.progress import ignore_progress
from tests.support.actions import (
    get_riddle,
    import_rows,
    make_release,
    post_distractors,
    run_queued_jobs,
)
from tests.support.samples import FISH, FISH_OPTIONS, generate_rows

STARS = FISH | {"answer": "星星", "distractors": ["恒星", "云朵", "飞机", "风筝"]}


@pytest.fixture
def queue_checks(lead_client):
    """Provide a function that builds a draft release and queues its items for checking."""

    def queue_draft(**fields):
        draft = make_release(freeze=False)
        form = {"types": ["teaser", "character"], "splits": ["train", "validation", "test"]}
        form |= {"release": draft.pk, "checks": 1, "attention": 0} | fields
        lead_client.post(f"/dashboard/{draft.collection_id}/checking/", form)
        run_queued_jobs()
        return draft

    return queue_draft


def get_displayed_item(client):
    return client.get("/check/").context.get("displayed")


def get_distractor(displayed):
    return displayed.options[0]


def get_progress(lead_client):
    ((_plan, counts),) = lead_client.get("/dashboard/").context["plans"]
    return counts["checked"], counts["queued"], counts["left_out"]


def get_open_flags():
    return list(Flag.objects.filter(state="open").values_list("option", "kind"))


def post_verdict(client, *marked_options, displayed=None, kind="overlap"):
    displayed = displayed or get_displayed_item(client)
    form = {"seen": displayed.fingerprint, "faulty": marked_options, "kind": kind}
    assert client.post(f"/check/{displayed.item.pk}/", form).status_code == 302


def test_riskiest_item_is_first_and_marked_option_is_flagged(
    queue_checks, annotator, annotator_client
):
    import_rows([*generate_rows(30), STARS])
    queue_checks()
    assert get_displayed_item(annotator_client).item.answer == "星星"
    post_verdict(annotator_client, "恒星")
    assert list(Flag.objects.values_list("option", "raised_by")) == [("恒星", annotator.pk)]


def test_item_gets_requested_number_of_independent_checks(
    queue_checks, lead_client, annotator_client, other_annotator_client
):
    import_rows(generate_rows(30))
    queue_checks(most=1, checks=2)
    displayed = get_displayed_item(annotator_client)
    assert get_displayed_item(other_annotator_client) is None
    for _ in range(2):
        post_verdict(annotator_client, displayed=displayed)
    assert get_displayed_item(annotator_client) is None
    post_verdict(other_annotator_client)
    assert get_displayed_item(lead_client) is None
    assert Item.objects.get(pk=displayed.item.pk).checks == Verdict.objects.count() == 2


def test_check_queue_excludes_own_distractors(
    queue_checks, annotator_client, other_annotator_client
):
    import_rows([*generate_rows(30), FISH])
    post_distractors(annotator_client, FISH_OPTIONS)
    queue_checks(types=["teaser"])
    assert get_displayed_item(annotator_client) is None
    assert get_displayed_item(other_annotator_client).item.answer == "木鱼"


def test_changed_item_is_checked_again(queue_checks, lead_client, annotator_client):
    import_rows(generate_rows(60))
    queue_checks(most=1, splits=["train"])
    original = get_displayed_item(annotator_client)
    post_verdict(annotator_client)
    assert get_displayed_item(annotator_client) is None
    lead_client.post(f"/items/{original.item.pk}/swap/", {"option": get_distractor(original)})
    assert get_displayed_item(annotator_client).item == original.item


def test_blocked_item_returns_to_draft_after_flag_is_resolved(
    queue_checks, lead_client, annotator_client
):
    import_rows(generate_rows(60))
    draft = queue_checks(most=1, splits=["train"])
    displayed = get_displayed_item(annotator_client)
    post_verdict(annotator_client, marked_option := get_distractor(displayed))
    form = {"action": "replace", "ticked": [Flag.objects.get().pk]}
    lead_client.post("/review/flags/settle/", form)
    item = build_release(draft, freeze=True).items.get(uid=displayed.item.uid)
    assert marked_option not in item.choices


def test_attention_check_is_scored_without_modifying_draft(
    queue_checks, lead_client, annotator, annotator_client
):
    import_rows(generate_rows(30))
    choices = queue_checks(attention=100).items.order_by("id").values("choices")
    original_choices = list(choices.all())
    post_verdict(annotator_client)
    post_verdict(annotator_client, get_displayed_item(annotator_client).injected_option)
    for _ in range(2):  # One regular item, then an attention check that the annotator fails.
        post_verdict(annotator_client)

    rows = lead_client.get("/dashboard/").context["member_statistics"]
    (statistics,) = [row for row in rows if row.member == annotator]
    assert (statistics.attention_pass_count, statistics.attention_check_count) == (1, 2)
    assert not Flag.objects.exists()
    assert list(choices.all()) == original_choices


def test_second_verdict_replaces_first_and_its_flags(queue_checks, annotator_client):
    import_rows([*generate_rows(30), STARS])
    queue_checks(most=1)
    displayed = get_displayed_item(annotator_client)
    post_verdict(annotator_client, displayed=displayed)
    post_verdict(annotator_client, "恒星", "云朵", displayed=displayed)
    assert "replaces the earlier one" in annotator_client.get("/check/").text
    post_verdict(annotator_client, "恒星", displayed=displayed)
    assert get_open_flags() == [("恒星", "overlap")]
    post_verdict(annotator_client, "恒星", displayed=displayed, kind="unsuitable")
    assert get_open_flags() == [("恒星", "unsuitable")]
    assert (Verdict.objects.get().marked, Item.objects.get(answer="星星").checks) == (["恒星"], 1)
    post_verdict(annotator_client, displayed=displayed)
    assert not get_riddle(STARS).held


def test_repeated_verdict_does_not_reopen_dismissed_flag(
    queue_checks, lead_client, annotator_client
):
    import_rows([*generate_rows(30), STARS])
    queue_checks(most=1)
    post_verdict(
        annotator_client, "恒星", displayed=(displayed := get_displayed_item(annotator_client))
    )
    lead_client.post(
        "/review/flags/settle/", {"action": "dismiss", "ticked": [Flag.objects.get().pk]}
    )
    post_verdict(annotator_client, "恒星", displayed=displayed)
    assert get_open_flags() == []


def test_revised_attention_check_flags_no_injected_option(queue_checks, annotator_client):
    import_rows(generate_rows(30))
    queue_checks(attention=100)
    post_verdict(annotator_client)
    post_verdict(annotator_client, displayed=(displayed := get_displayed_item(annotator_client)))
    post_verdict(annotator_client, displayed.injected_option, displayed=displayed)
    assert Verdict.objects.latest("id").marked == [displayed.injected_option]
    assert get_open_flags() == []


@pytest.mark.parametrize("action", ["replace", "dismiss"])
def test_flagged_item_stays_in_plan_across_draft_updates(
    action, queue_checks, lead_client, annotator_client
):
    import_rows([*generate_rows(30), STARS])
    draft = queue_checks(most=2)
    post_verdict(
        annotator_client, "恒星", displayed=(displayed := get_displayed_item(annotator_client))
    )
    post_verdict(annotator_client)
    build_release(draft, freeze=False)
    assert get_progress(lead_client) == (1, 2, 1)
    assert "your check was not saved" in annotator_client.post(f"/check/{displayed.item.pk}/").text

    form = {"action": action, "replacement": "气球", "version": get_riddle(STARS).version}
    lead_client.post(f"/review/flags/{Flag.objects.get(option='恒星').pk}/settle/", form)
    build_release(draft, freeze=False)
    if action == "replace":  # Only changed options need another check.
        assert get_progress(lead_client) == (1, 2, 0)
        assert "气球" in get_displayed_item(annotator_client).options
        post_verdict(annotator_client)
    assert get_progress(lead_client) == (2, 2, 0)


def test_progress_excludes_dropped_riddle(queue_checks, lead, lead_client, annotator_client):
    import_rows([*generate_rows(30), STARS])
    queue_checks(most=2)
    with record_locked_change(get_riddle(STARS), lead, Change.Action.DROP, None) as recorder:
        deactivate_riddle(recorder)
    post_verdict(annotator_client)
    assert get_progress(lead_client) == (1, 1, 0)


def test_reviewer_does_not_check_own_replacement(
    queue_checks, reviewer, reviewer_client, annotator_client
):
    reviewer.username = "审核员"
    reviewer.save()
    import_rows([*generate_rows(30), STARS])
    with record_locked_change(get_riddle(STARS), reviewer, Change.Action.REPLACE, None) as recorder:
        reject_option(recorder, "恒星", "气球")
    queue_checks(types=["teaser"])
    assert get_displayed_item(reviewer_client) is None
    assert get_displayed_item(annotator_client).item.answer == "星星"


def test_each_draft_has_its_own_plan(queue_checks, annotator):
    import_rows(generate_rows(30))
    first, second = queue_checks(most=2), make_release("v2", freeze=False)
    create_check_plan(second, ignore_progress, ["character"], ["train"], 3, 1, 0)
    items = get_check_queue(annotator, first.collection)
    assert [item.release_id for item in items] == [first.pk] * 2 + [second.pk] * 3


def test_attention_check_is_not_repeated(queue_checks, annotator_client, monkeypatch):
    import_rows(generate_rows(30))
    queue_checks(attention=100)
    monkeypatch.setattr("annotation.services.item_checks.sample_item_id", lambda items, rng: 0)
    for _ in range(6):
        post_verdict(annotator_client)
    assert Verdict.objects.count() == 6
    assert Verdict.objects.exclude(planted="").count() == 3
