"""Building, rebuilding and freezing releases."""

from collections import Counter

import pytest

from riddles.models import Change, Item, Riddle
from riddles.releases.export import export_release_files
from riddles.releases.services import (
    build_release,
    discard_release,
    is_draft_stale,
    reject_item_option,
)
from riddles.services.flags import raise_flag
from riddles.services.history import undo_change
from riddles.services.riddles import record_locked_change, reject_option, update_riddle
from riddlesmith.exceptions import ApplicationError
from tests.support.actions import get_riddle, import_rows, make_release
from tests.support.samples import FISH, FISH_OPTIONS, generate_rows

pytestmark = pytest.mark.django_db


def count_sampled_options(release, split):
    items = release.items.filter(split=split)
    return Counter(text for item in items for text, origin in item.options if origin == "local")


def get_choices(release):
    return dict(release.items.values_list("uid", "choices"))


def reject_sampled_option(item, user):
    option = next(text for text, origin in item.options if origin == "local")
    reject_item_option(item, option, user)
    return option


def test_build_balances_options_and_labels_within_each_split():
    import_rows(generate_rows(1000))
    release = make_release()
    assert release.counts == {"character": {"train": 800, "validation": 100, "test": 100}}
    for split in ("train", "test"):
        items = release.items.filter(split=split)
        expected_counts = Counter(4 * [item.answer for item in items])
        assert count_sampled_options(release, split) == expected_counts
        assert set(Counter(item.label for item in items).values()) == {len(items) // 5}


def test_build_has_the_same_hash_on_both_databases():
    # CI runs this on SQLite and on PostgreSQL.
    import_rows(generate_rows(200) + generate_rows(50, "other", hint="打一动物"))
    expected_hash = "09850d24611bb9c00440e564a13429d8753944f016e687aa20019ccf246c622c"
    assert make_release(seed=7).hash == expected_hash


def test_build_depends_on_seed_but_not_on_import_order():
    rows = generate_rows(100)
    for name, ordered_rows in {"a": rows, "b": rows[::-1], "c": rows}.items():
        import_rows(ordered_rows, collection=name)
    assert make_release(collection="a").hash == make_release(collection="b").hash
    assert make_release(collection="a", name="v2").hash != make_release(collection="c", seed=1).hash


def test_build_gives_one_question_one_split_and_one_correct_choice():
    rows = [{"type": "character", "question": "同题", "answer": answer} for answer in "告明林"]
    import_rows(generate_rows(60) + rows)
    items = make_release().items.filter(question="同题")
    assert len({item.split for item in items}) == 1
    assert [len(set(item.choices) & set("告明林")) for item in items] == [1, 1, 1]


def test_keep_mode_preserves_choices_and_excludes_malformed_ones():
    valid = {"question": "甲谜", "choices": ["线段(断)", "⼀", "圆"], "label": 0}
    malformed = {"question": "乙谜", "choices": ["山", "水", "水"], "label": 0}
    import_rows([*generate_rows(20), valid, malformed])
    release = make_release(mode="keep")
    assert release.items.get(question="甲谜").choices == valid["choices"]
    assert [(r["question"], r["reason"]) for r in release.left_out] == [("乙谜", "malformed")]
    assert release.size == 21


def test_build_inherits_splits_from_earlier_releases():
    import_rows(generate_rows(100))
    first_splits = set(make_release().items.values_list("uid", "split"))
    import_rows(generate_rows(100, seed=1))
    assert first_splits <= set(make_release("v2", seed=5).items.values_list("uid", "split"))


def test_build_excludes_manually_flagged_riddles_but_not_automatic_warnings(annotator):
    suspicious = {"type": "character", "question": "甲谜", "answer": "两个字"}
    import_rows([*generate_rows(20), FISH | {"distractors": FISH_OPTIONS}, suspicious])
    assert Riddle.objects.get(question="甲谜").flags.exists()
    raise_flag(get_riddle(FISH).pk, annotator, "unsuitable")
    assert [record["question"] for record in make_release().left_out] == [FISH["question"]]


def test_reject_item_option_swaps_with_one_item_and_can_be_undone(lead):
    import_rows(generate_rows(200))
    draft = make_release(freeze=False)
    old_choices, expected_counts = get_choices(draft), count_sampled_options(draft, "train")
    item = draft.items.filter(split="train").first()
    option = reject_sampled_option(item, lead)
    new_choices = get_choices(draft)
    assert option not in new_choices[item.uid]
    assert count_sampled_options(draft, "train") == expected_counts
    assert sum(old_choices[uid] != new_choices[uid] for uid in old_choices) == 2

    undo_change(Change.objects.latest("id"), lead)
    assert get_choices(draft) == old_choices


def test_freeze_preserves_draft_options_and_omits_new_imports(lead):
    import_rows(generate_rows(200))
    draft = make_release(freeze=False)
    reject_sampled_option(draft.items.first(), lead)
    expected_choices = get_choices(draft)
    import_rows(generate_rows(5, seed=1))
    assert is_draft_stale(draft)
    assert get_choices(build_release(draft, freeze=True)) == expected_choices


def test_frozen_release_is_immutable_and_rejections_apply_to_the_next(lead):
    import_rows(generate_rows(100))
    release = make_release()
    expected_files, item = export_release_files(release), release.items.first()
    with record_locked_change(item.riddle, lead, Change.Action.EDIT, None) as recorder:
        reject_option(recorder, option := item.choices[item.label - 1])
        update_riddle(recorder, question="改过的谜面")
    with pytest.raises(ApplicationError, match="cannot be changed"):
        discard_release(release)
    assert export_release_files(build_release(release)) == expected_files
    assert option not in make_release("v2").items.get(uid=item.uid).choices


def test_build_inherits_checked_options_whatever_the_seed():
    import_rows(generate_rows(100))
    item = make_release().items.first()
    Item.objects.filter(pk=item.pk).update(checks=2)
    new_item = make_release("v2", seed=9).items.get(uid=item.uid)
    assert (set(new_item.choices), new_item.checks) == (set(item.choices), 2)
