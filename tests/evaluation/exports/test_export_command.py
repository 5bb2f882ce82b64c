"""The output directory, the licence and the privacy defaults of the `export` command."""

import json

import pytest
from django.core.management import CommandError

from riddles.models import Import, Release, Riddle
from riddles.releases.licences import get_hub_identifier, validate_licence
from riddlesmith.files.outputs import MANIFEST_NAME
from tests.riddles.helpers import edit_riddle
from tests.support.actions import get_riddle, import_rows, make_release, run_command
from tests.support.samples import FISH, FISH_OPTIONS, generate_rows

pytestmark = pytest.mark.django_db


def read_files(directory):
    paths = (path for path in directory.iterdir() if not path.name.startswith("."))
    return {path.name: path.read_bytes() for path in paths}


def test_export_replaces_an_earlier_export_whole_and_keeps_other_files(tmp_path):
    import_rows(generate_rows(20))
    import_rows(generate_rows(20, split="test"), collection="other")
    make_release()
    make_release("v2", collection="other")
    (tmp_path / "notes.txt").write_text("mine")
    run_command("export", "v1", "--out", tmp_path, "--format", "lm-eval")
    run_command("export", "v2", "--out", tmp_path, "--format", "hf")
    assert set(read_files(tmp_path)) == {"notes.txt", "README.md", "manifest.json", "test.jsonl"}
    run_command("export", "v1", "--out", tmp_path)
    assert "README.md" not in read_files(tmp_path)


def test_failed_export_changes_no_file_and_stores_no_setting(tmp_path):
    import_rows(generate_rows(20))
    make_release()
    (tmp_path / "README.md").write_text("mine")
    arguments = ("export", "v1", "--out", tmp_path, "--format", "hf", "--credit", "--licence")
    with pytest.raises(CommandError, match=r"README\.md exists"):
        run_command(*arguments, "mit")
    with pytest.raises(CommandError, match=r"“CC BY 4”.* cc-by-4\.0"):
        run_command(*arguments, "CC BY 4")
    assert read_files(tmp_path) == {"README.md": b"mine"}
    assert Release.objects.values_list("licence", "credit").get() == ("", False)


def test_export_names_annotators_and_urls_only_with_credit(reviewer, tmp_path):
    import_rows([*generate_rows(20), *generate_rows(1, "teaser"), FISH])
    Import.objects.update(title="https://riddles.example/")
    Riddle.objects.update(source="https://riddles.example/1.html")
    edit_riddle(get_riddle(FISH), reviewer, options=FISH_OPTIONS)
    release = make_release()

    def export_text(*options):
        run_command("export", "v1", "--out", tmp_path, "--format", "hf", *options)
        files = read_files(tmp_path)
        assert json.loads(files["manifest.json"])["hash"] == release.hash
        return b"".join(files.values()).decode()

    text = export_text("--licence", "CC BY 4.0")
    assert f"| {reviewer} |" not in text and "riddles.example" not in text
    assert "| Annotator 1 |" in text and 'license: "cc-by-4.0"' in text
    credited_text = export_text("--credit")
    assert f"| {reviewer} |" in credited_text and "riddles.example/1.html" in credited_text
    assert export_text() == credited_text and export_text("--no-credit") == text


@pytest.mark.parametrize(
    ("licence", "expected_identifier"),
    [("", "unknown"), (" Apache 2.0", "apache-2.0"), ("other: 仅限研究", "other")],
)
def test_valid_licence_has_a_hub_identifier(licence, expected_identifier):
    assert get_hub_identifier(validate_licence(licence)) == expected_identifier


def test_mdriddle_csv_escapes_formulas_but_not_numbers(tmp_path):
    import_rows([{"question": "甲谜", "choices": ["-1", "-0.5", "=1+1"], "label": 0}])
    make_release(mode="keep")
    run_command("export", "v1", "--out", tmp_path, "--format", "mdriddle")
    assert "甲谜,-1,-0.5,'=1+1,0" in (tmp_path / "train.csv").read_text()


def test_export_recognizes_an_unzipped_or_older_export_by_its_manifest(tmp_path):
    import_rows(generate_rows(20))
    import_rows(generate_rows(20, split="test"), collection="other")
    make_release()
    make_release("v2", collection="other")
    run_command("export", "v1", "--out", tmp_path, "--format", "hf")
    (tmp_path / MANIFEST_NAME).unlink()
    with pytest.raises(CommandError, match=r"README\.md exists"):  # It may have been edited.
        run_command("export", "v2", "--out", tmp_path)
    (tmp_path / "README.md").unlink()
    run_command("export", "v2", "--out", tmp_path, "--format", "hf")
    assert set(read_files(tmp_path)) == {"README.md", "manifest.json", "test.jsonl"}
