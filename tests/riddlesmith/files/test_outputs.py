import json
from pathlib import Path

import pytest

from riddlesmith.exceptions import ApplicationError
from riddlesmith.files.outputs import MANIFEST_NAME, replace_directory, replace_file


def write_file(path, text, kind="export", **options):
    with replace_file(path, kind, **options) as temporary_path:
        temporary_path.write_text(text)


def write_directory(path, texts_by_name, kind="export"):
    with replace_directory(path, kind) as directory:
        for name, text in texts_by_name.items():
            (directory / name).parent.mkdir(exist_ok=True)
            (directory / name).write_text(text)


def read_directory(path):
    files = (file for file in path.rglob("*") if file.is_file() and file.name != MANIFEST_NAME)
    return {str(file.relative_to(path)): file.read_text() for file in files}


def test_replace_file_overwrites_only_its_unmodified_output(tmp_path):
    write_file(path := tmp_path / "out.csv", "first")
    write_file(path, "second")
    with pytest.raises(ApplicationError, match="did not write it"):
        write_file(path, "third", kind="predictions")
    with pytest.raises(ApplicationError, match="also an input"):
        write_file(path, "third", inputs=[tmp_path / ".." / tmp_path.name / "out.csv"])
    assert path.read_text() == "second"
    path.write_text("edited")
    with pytest.raises(ApplicationError, match="was modified"):
        write_file(path, "third")
    assert read_directory(tmp_path) == {"out.csv": "edited"}


def test_replace_file_writes_to_device():
    write_file(Path("/dev/null"), "text")
    assert Path("/dev/null").is_char_device()


@pytest.mark.parametrize("replace", [replace_file, replace_directory])
def test_interrupted_output_leaves_nothing(tmp_path, replace):
    with pytest.raises(KeyboardInterrupt), replace(tmp_path / "out", "export"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_replace_directory_replaces_earlier_output_and_keeps_unrelated_files(tmp_path):
    write_directory(path := tmp_path / "a" / "b", {"README.md": "card", "data/test.jsonl": "1"})
    (path / "notes.txt").write_text("mine")
    write_directory(path, {"test.jsonl": "2"})
    assert read_directory(path) == {"notes.txt": "mine", "test.jsonl": "2"}
    assert not (path / "data").exists()


@pytest.mark.parametrize("name", ["README.md", "old.jsonl", "data"])
def test_replace_directory_rejects_loss_of_user_file(tmp_path, name):
    write_directory(tmp_path, {"old.jsonl": "1"})
    (tmp_path / name).write_text("mine")
    with pytest.raises(ApplicationError, match=name):
        write_directory(tmp_path, {"README.md": "card", "data/test.jsonl": "2"})
    assert read_directory(tmp_path) == {"old.jsonl": "1", name: "mine"}


def test_replace_directory_rejects_other_kind_and_manifest_with_outside_path(tmp_path):
    write_directory(path := tmp_path / "out", {"index.html": "1"}, kind="report")
    with pytest.raises(ApplicationError, match="another command"):
        write_directory(path, {"test.jsonl": "2"})
    (tmp_path / "index.html").write_text("1")
    digest = json.loads((path / MANIFEST_NAME).read_text())["report"]["index.html"]
    (path / MANIFEST_NAME).write_text(json.dumps({"export": {"../index.html": digest}}))
    with pytest.raises(ApplicationError):
        write_directory(path, {"test.jsonl": "2"})
    assert (tmp_path / "index.html").exists()
