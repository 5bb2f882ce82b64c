"""Normalization, deduplication and atomicity of imports, and the import_riddles command."""

from unittest.mock import Mock

import pytest
from django.core.management import CommandError

from riddles.models import Change, Collection, Import, Riddle
from riddles.services.riddles import deactivate_riddle, record_locked_change
from tests.riddles.helpers import (
    FISH_AND_HORSE,
    assert_counters_match_riddles,
    edit_riddle,
    list_active_riddles,
    run_at_stage,
)
from tests.support.actions import get_distractor_texts, get_riddle, import_rows, run_command
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, STARTER_PATH, encode_jsonl, parse_jsonl

pytestmark = pytest.mark.django_db


def test_import_extracts_hint_and_gloss_and_stores_raw_row():
    row = {"question": "⼀统天下（打⼀颜色）", "answer": "黄色（秦始皇）"}
    import_rows([row])
    riddle = Riddle.objects.get()
    assert (riddle.question, riddle.hint) == ("一统天下", "打一颜色")
    assert (riddle.answer, riddle.explanation) == ("黄色", "秦始皇")
    assert (riddle.received, riddle.source) == (row, "riddles.jsonl:1")


def test_import_drops_invalid_options():
    choices = ["木鱼", "木魚", "带鱼", "带鱼", ""]
    report = import_rows([{"question": FISH["question"], "choices": choices, "label": 0}])
    assert get_distractor_texts(FISH) == ["带鱼"] and get_riddle(FISH).lacking
    assert [note["outcome"] for note in report.notes] == ["mended"] * 3


def test_import_merges_duplicate_fields():
    duplicate = {"question": "什麼魚不能吃", "answer": "木魚。", "explanation": "法器"}
    report = import_rows([FISH, duplicate, FISH | {"answer": "炒鱿鱼"}])
    assert (report.read, report.added, report.duplicates) == (3, 2, 1)
    assert get_riddle(FISH).explanation == "法器"


def test_import_is_idempotent():
    import_rows(STARTER_PATH.read_bytes())
    expected_rows = list(Riddle.objects.order_by("id").values())
    report = import_rows(STARTER_PATH.read_bytes())
    assert (report.added, report.duplicates) == (0, len(expected_rows))
    assert list(Riddle.objects.order_by("id").values()) == expected_rows


def test_second_import_preserves_manual_changes(lead):
    import_rows(rows := [FISH | {"distractors": FISH_OPTIONS}, HORSE])
    edit_riddle(get_riddle(FISH), lead, question="哪种鱼不能吃？", options=FISH_OPTIONS[:2])
    with record_locked_change(get_riddle(HORSE), lead, Change.Action.DROP, None) as recorder:
        deactivate_riddle(recorder)
    assert import_rows(rows).added == 0
    assert get_distractor_texts(FISH | {"question": "哪种鱼不能吃？"}) == FISH_OPTIONS[:2]
    assert get_riddle(HORSE).state == "dropped"


def test_import_preserves_concurrent_edit(lead):
    import_rows([FISH, HORSE])
    rows = [row | {"explanation": "导入", "split": "test"} for row in (FISH, HORSE)]
    riddle = get_riddle(FISH)
    progress = run_at_stage("Storing", lambda: edit_riddle(riddle, lead, explanation="手写"))
    report = import_rows(rows, progress=progress)
    values = Riddle.objects.order_by("id").values_list("explanation", "stated_split")
    assert list(values) == [("手写", "test"), ("导入", "test")]
    assert len(Import.objects.get(pk=report.number).filled) == 2
    assert_counters_match_riddles()


def test_concurrent_imports_store_riddle_once():
    progress = run_at_stage("Storing", lambda: import_rows([FISH]))
    report = import_rows([FISH, HORSE], progress=progress)
    assert (report.added, report.duplicates, Riddle.objects.count()) == (1, 1, 2)


def test_import_rolls_back_if_last_write_fails(monkeypatch):
    monkeypatch.setattr("riddles.services.flags.save_new_flags", Mock(side_effect=OSError))
    with pytest.raises(OSError):
        import_rows([FISH], collection="new")
    assert not (Riddle.objects.exists() or Import.objects.exists() or Collection.objects.exists())


def test_command_stores_nothing_if_one_file_is_unreadable(tmp_path):
    with pytest.raises(CommandError, match=r"missing\.csv"):
        run_command("import_riddles", STARTER_PATH, tmp_path / "missing.csv")
    assert not Riddle.objects.exists()


def test_command_dry_run_reports_without_storing():
    report = run_command("import_riddles", STARTER_PATH, "--dry-run", "--json")
    assert report["read"] == report["added"] >= 100
    assert (report["duplicates"], report["rejected"], report["problems"]) == (0, 0, [])
    assert not Riddle.objects.exists()


def test_command_options_do_not_override_row_type_and_split(tmp_path):
    rows = [FISH | {"split": "test"}, {"question": "七十二小时", "answer": "晶"}]
    (path := tmp_path / "a.jsonl").write_bytes(encode_jsonl(rows))
    run_command("import_riddles", path, "--type", "character", "--split", "dev")
    values = Riddle.objects.order_by("id").values_list("type", "stated_split")
    assert list(values) == [("teaser", "test"), ("character", "validation")]


def test_command_requires_options_for_ambiguous_layout(tmp_path):
    (path := tmp_path / "a.csv").write_text("什么鱼不能吃？,鲤鱼,木鱼\n")
    with pytest.raises(CommandError, match="which columns"):
        run_command("import_riddles", path)
    run_command("import_riddles", path, "--columns", "谜面,-,answer")
    path.write_text("question,choice1,choice2,choice3,label\n什么马不会跑？,斑马,木马,野马,2\n")
    with pytest.raises(CommandError, match="from 0 or from 1"):
        run_command("import_riddles", path)
    run_command("import_riddles", path, "--first-label", 1)
    assert list_active_riddles() == FISH_AND_HORSE


def test_export_round_trips_through_import(tmp_path):
    import_rows(STARTER_PATH.read_bytes())
    row = {"question": "甲\u2028乙", "answer": "9（九）", "hint": "打一数字", "split": "test"}
    import_rows([row])
    original_path, copy_path = tmp_path / "original.jsonl", tmp_path / "copy.jsonl"
    run_command("export_riddles", "--out", original_path)
    run_command("import_riddles", original_path, "--collection", "copy")
    run_command("export_riddles", "--out", copy_path, "--collection", "copy")
    assert original_path.read_bytes() == copy_path.read_bytes()
    assert parse_jsonl(original_path.read_bytes())[-1]["accepted"] == ["九"]


def test_command_creates_no_collection_if_all_rows_are_rejected(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(encode_jsonl([{"question": "甲"}]))
    assert run_command("import_riddles", path, "--collection", "new", "--json")["rejected"] == 1
    assert not Collection.objects.exists() and run_command("undo_import") == ""


@pytest.mark.parametrize("output_name", ["in.jsonl", "lab.zip"])
@pytest.mark.parametrize("command", ["import_riddles", "export_riddles"])
def test_commands_do_not_overwrite_other_files(tmp_path, command, output_name):
    import_rows([HORSE])
    contents = {"in.jsonl": encode_jsonl([FISH, {"question": "甲"}]), "lab.zip": b"backup"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    arguments = [tmp_path / "in.jsonl", "--refused"] if command == "import_riddles" else ["--out"]
    with pytest.raises(CommandError, match=output_name):
        run_command(command, *arguments, tmp_path / output_name)
    assert {name: (tmp_path / name).read_bytes() for name in contents} == contents
    assert Riddle.objects.count() == 1


def test_commands_replace_their_own_output(tmp_path):
    rejected_path, export_path = tmp_path / "rejected.csv", tmp_path / "new" / "riddles.jsonl"
    for row in (FISH, HORSE):
        (path := tmp_path / "in.jsonl").write_bytes(encode_jsonl([row, row | {"answer": ""}]))
        run_command("import_riddles", path, "--refused", rejected_path)
        run_command("export_riddles", "--out", export_path)
    assert HORSE["question"] in rejected_path.read_text()
    assert len(parse_jsonl(export_path.read_bytes())) == 2
    with pytest.raises(CommandError, match=r"rejected\.csv"):
        run_command("import_riddles", rejected_path, "--refused", rejected_path)
