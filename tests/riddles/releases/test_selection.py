"""Selection of the riddles of a release, and of their options."""

import json
from random import Random

import pytest
from django.core.management import CommandError

from annotation.models import Rewrite
from annotation.services.scans import scan_collection
from riddles.models import Collection, Flag, Item, Release, Riddle
from riddles.releases.export import export_release_files
from riddles.releases.services import build_release, is_draft_stale
from riddlesmith.progress import ignore_progress
from tests.support.actions import (
    get_next_card,
    import_rows,
    make_release,
    post_distractors,
    run_command,
)
from tests.support.samples import (
    CHARACTERS,
    FISH,
    FISH_OPTIONS,
    build_leaky_teasers,
    generate_rows,
    parse_jsonl,
)

pytestmark = pytest.mark.django_db


def build_rows(answers, hint, riddle_type="other"):
    rows = generate_rows(len(answers), riddle_type, seed=hint, hint=hint)
    return [row | {"answer": answer} for row, answer in zip(rows, answers, strict=True)]


def get_choice_sets(release):
    return {item.question: set(item.choices) for item in release.items.all()}


def get_splits(release):
    return dict(release.items.values_list("uid", "split"))


def get_reasons(release):
    return {record["question"]: record["reason"] for record in release.left_out}


@pytest.mark.parametrize("mode", Release.Mode.values)
def test_every_mode_preserves_written_distractors(mode):
    rows = build_leaky_teasers(150)
    rows[0] |= {"answer": "没有泥。", "distractors": ["一点。", "六方", "八方", "十方"]}
    import_rows(rows)
    expected = {row["question"]: {row["answer"], *row["distractors"]} for row in rows}
    assert get_choice_sets(make_release(mode=mode)) == expected


def test_answer_drops_full_stop_among_annotated_distractors(annotator, make_client):
    import_rows([FISH | {"answer": "木鱼。"}])
    post_distractors(make_client(annotator), FISH_OPTIONS)
    assert get_choice_sets(make_release()) == {FISH["question"]: {"木鱼", *FISH_OPTIONS}}


@pytest.mark.parametrize(
    ("riddle_type", "mode", "expected_origin"),
    [
        ("teaser", "balanced", "imported"),
        ("other", "balanced", "imported"),
        ("other", "hard", "imported"),
        ("character", "balanced", "local"),
        ("number", "balanced", "local"),
        ("character", "keep", "imported"),
    ],
)
def test_imported_distractors_are_resampled_only_for_two_types(riddle_type, mode, expected_origin):
    import_rows(generate_rows(12, riddle_type, distractors=["piano", "clock", "towel", "candle"]))
    items = make_release(mode=mode).items.all()
    assert len(items) == 12
    assert {origin for item in items for origin in item.origins} == {"answer", expected_origin}


def test_unwritten_teasers_are_excluded_by_default():
    partial = FISH | {"distractors": FISH_OPTIONS[:3]}
    import_rows([*generate_rows(20), *generate_rows(19, "teaser"), partial])
    output = run_command("release", "v1")
    assert "20 left out: It needs written distractors. These teasers wait for annotation" in output
    assert set(get_reasons(Release.objects.get()).values()) == {"needs_distractors"}

    result = run_command("release", "v2", "--include-unwritten", "--json")
    assert (result["items"], result["selection"]["teaser"]["unwritten"]) == (40, 20)
    assert all("local" in item.origins for item in Item.objects.filter(type="teaser"))


def test_teasers_with_three_distractors_suggest_four_choices():
    import_rows([row | {"distractors": row["distractors"][:3]} for row in build_leaky_teasers(12)])
    with pytest.raises(CommandError, match="Try --choices 4"):
        run_command("release", "v1")
    assert run_command("release", "v1", "--choices", "4", "--json")["items"] == 12


def test_inherited_leak_is_excluded_and_queued_for_rewriting(annotator, make_client):
    import_rows(build_leaky_teasers(300))
    first, second = make_release(mode="keep"), make_release("v2")
    assert get_splits(second).items() <= get_splits(first).items()
    excluded_ids = {record["id"] for record in second.left_out if record["reason"] == "blind_leak"}
    assert 20 < len(excluded_ids) < 55
    assert {get_splits(first)[uid] for uid in excluded_ids} == {"validation", "test"}
    assert set(Rewrite.objects.values_list("riddle__uid", flat=True)) == excluded_ids
    card = get_next_card(make_client(annotator))
    assert Riddle.objects.get(pk=card["id"]).uid in excluded_ids and card["instruction"]
    assert make_release("v3").hash == second.hash


def test_resplit_warns_and_binds_later_releases(tmp_path):
    import_rows(build_leaky_teasers(150))
    first = make_release(mode="keep")
    assert "older releases overlap this test set" in run_command("release", "v2", "--resplit")
    second = Release.objects.get(name="v2")
    assert second.size == 150 and get_splits(second) != get_splits(first)
    assert get_splits(make_release("v3")) == get_splits(second)

    run_command("export", "v2", "--out", tmp_path, "--format", "hf")
    manifest = json.loads((tmp_path / "manifest.json").read_text(encoding="utf-8"))
    assert manifest["selection"]["types"]["teaser"]["method"] == "blind_probes"
    assert "towards chance" in " ".join(manifest["selection"]["method"])
    assert "towards chance" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_keep_does_not_exclude_items_with_stated_splits():
    import_rows([row | {"split": "test"} for row in build_leaky_teasers(60)])
    assert make_release(mode="keep").counts == {"teaser": {"test": 60}}


@pytest.mark.parametrize(
    ("questions", "answer"),
    [
        (["五个人分6个橙子", "五个人分六个橙子"], "榨汁"),
        (["什么水不能喝", "什么样的水不能喝"], "薪水"),
    ],
)
def test_held_out_rewording_of_training_riddle_is_excluded(questions, answer):
    rows = [
        {"type": "other", "question": question, "answer": answer, "split": split}
        for question, split in zip(questions, ("train", "test"), strict=True)
    ]
    import_rows(rows + generate_rows(20, "other"))
    assert get_reasons(make_release()) == {questions[1]: "reworded"}


@pytest.mark.parametrize("mode", ["balanced", "hard"])
def test_sampled_options_pass_the_option_checks(mode):
    pairs = [("象棋", "中国象棋"), ("体温计", "体温表")]
    answers = [*pairs[0], *pairs[1], "雨伞", "剪刀", "镜子", "毛巾", "钥匙", "枕头", "蜡烛"]
    import_rows(build_rows(answers, "打一物"))
    items = make_release(mode=mode).items.all()
    assert len(items) == len(answers)
    for item in items:
        assert not any(item.answer in pair and set(pair) <= set(item.choices) for pair in pairs)


def test_small_class_uses_broader_class_or_is_excluded():
    animals = ["老虎", "兔子", "大象", "熊猫", "骆驼", "松鼠"]
    utensil = build_rows(["菜刀"], "打一厨具")
    weapons = ["水雷", "坦克", "大炮", "步枪", "导弹", "弓箭"]
    import_rows(
        build_rows(animals, "打一动物")
        + build_rows(["蜻蜓"], "打一昆虫")
        + build_rows(weapons, "打一武器")
        + utensil
    )
    release = make_release()
    assert set(release.items.get(answer="蜻蜓").choices) <= {"蜻蜓", *animals}
    assert get_reasons(release) == {utensil[0]["question"]: "too_few_answers"}
    small_classes = json.loads(export_release_files(release)["manifest.json"])["small_classes"]
    assert ("昆虫", "left_class") in {(c["answer_class"], c["remedy"]) for c in small_classes}


def test_dominant_answer_is_capped_and_reported():
    import_rows([row | {"answer": "一"} for row in generate_rows(400)] + generate_rows(400, seed=1))
    assert "have the answer 一" in run_command("release", "v1")
    results = run_command("audit", "v1", "--json")["probes"]
    assert not any(result["leak"] and result["blind"] for result in results)
    assert next(result for result in results if result["name"] == "frequency")["accuracy"] < 0.27


def test_four_distinct_answers_suggest_four_choices():
    import_rows(
        [row | {"answer": "甲乙丙丁"[index % 4]} for index, row in enumerate(generate_rows(200))]
    )
    with pytest.raises(CommandError, match="Try --choices 4"):
        run_command("release", "v1")
    assert make_release(choices=4).size == 200


def test_shared_question_is_reported_as_exclusion_reason():
    rng = Random(0)
    answers = {"".join(rng.sample(CHARACTERS, 4)) for _ in range(40)}
    import_rows(
        [{"type": "teaser", "question": "看图猜一个成语", "answer": a} for a in sorted(answers)]
    )
    scan_collection(Collection.get_by_name("main"), ignore_progress)
    assert not Flag.objects.filter(kind=Flag.Kind.DUPLICATE).exists()
    with pytest.raises(CommandError, match="40 left out: Many riddles with other answers share"):
        run_command("release", "v1")


@pytest.mark.parametrize("mode", ["balanced", "hard"])
def test_adding_two_riddles_changes_few_items(mode):
    import_rows(generate_rows(149))
    make_release(mode=mode)
    import_rows(generate_rows(2, seed=1))
    make_release("v2", mode=mode)
    difference = run_command("compare", "v1", "v2", "--json")
    assert (len(difference["added"]), difference["dropped"]) == (2, [])
    assert len(difference["changed"]) <= 10


def test_rebuild_of_legacy_draft_restores_written_distractors():
    import_rows([FISH | {"distractors": FISH_OPTIONS}])
    draft = make_release(freeze=False)
    choices = ["木鱼", "打电话", *FISH_OPTIONS[1:]]
    origins = ["answer", "local", *["imported"] * 3]
    draft.items.update(choices=choices, origins=origins, label=0, swapped=[["鲤鱼", "打电话"]])
    Release.objects.update(selection={}, swapped=1)
    draft.refresh_from_db()
    assert is_draft_stale(draft)
    files = export_release_files(build_release(draft, freeze=True))
    assert set(parse_jsonl(files["train.jsonl"])[0]["choices"]) == {"木鱼", *FISH_OPTIONS}
    assert json.loads(files["manifest.json"])["swapped"] == []


def test_draft_inherits_splits_of_later_resplit_release():
    import_rows(generate_rows(100))
    draft = make_release("draft", freeze=False)
    resplit = make_release("resplit", seed=3, resplit=True)
    assert get_splits(draft) != get_splits(resplit) and is_draft_stale(draft)
    assert get_splits(build_release(draft, freeze=True)) == get_splits(resplit)


def test_repeated_option_set_with_uniform_labels_is_not_a_leak():
    choices = ["春天", "夏天", "秋天", "冬天", "明天"]
    import_rows(
        [
            {"type": "other", "question": row["question"], "choices": choices, "label": index % 5}
            for index, row in enumerate(generate_rows(300))
        ]
    )
    assert make_release().counts == {"other": {"train": 240, "validation": 30, "test": 30}}


def test_padded_items_are_reported():
    import_rows(generate_rows(12, "other", distractors=["piano", "clock", "towel"]))
    assert "12 items have sampled options beside too few written" in run_command("release", "v1")


def test_faulty_distractor_is_not_replaced_by_a_sampled_one():
    fish = FISH | {"type": "other", "distractors": FISH_OPTIONS}
    import_rows(
        [*generate_rows(20, "other"), fish, FISH | {"type": "other", "answer": FISH_OPTIONS[0]}]
    )
    release = make_release()
    assert get_reasons(release) == {FISH["question"]: "faulty_distractor"}
    assert not release.items.filter(answer=FISH["answer"]).exists()


def test_checked_options_are_dropped_when_the_hint_excludes_them():
    animals = build_rows(["老虎", "兔子", "大象", "熊猫", "骆驼", "松鼠"], "打一动物")
    instruments = ["钢琴", "笛子", "琵琶", "唢呐", "古筝"]
    import_rows(animals + build_rows(instruments, "打一乐器"))
    make_release().items.update(checks=1)
    Riddle.objects.filter(answer="老虎").update(hint="打一乐器", answer="二胡")
    assert set(make_release("v2").items.get(answer="二胡").choices) <= {"二胡", *instruments}
