"""Each export format, loaded by its target tool."""

import json
import os
import subprocess

import openpyxl
import pytest

from riddles.models import Riddle
from tests.support.actions import import_rows, make_release, run_command
from tests.support.samples import FISH, ROOT, generate_rows, parse_jsonl

pytestmark = pytest.mark.django_db
LOADERS_PYTHON = ROOT / ".venv" / "loaders" / "bin" / "python"


@pytest.fixture
def export_release(tmp_path):
    import_rows(
        [*generate_rows(60, hint="打一字"), FISH | {"distractors": ["=1+1", "带鱼", "黄鱼", "007"]}]
    )
    release = make_release()

    def export_files(format_name, *arguments):
        run_command(
            "export", "v1", "--format", format_name, "--out", tmp_path / format_name, *arguments
        )
        return release, tmp_path / format_name

    return export_files


@pytest.fixture
def run_loader(tmp_path):
    if not LOADERS_PYTHON.exists() and not os.environ.get("RIDDLESMITH_TESTS_NEED_LOADERS"):
        pytest.skip("Run scripts/setup-loaders first.")
    (working_directory := tmp_path / "working_directory").mkdir()

    def run_python(*arguments):
        environment = os.environ | {"HF_HOME": str(tmp_path / "cache")}
        result = subprocess.run(
            [LOADERS_PYTHON, *arguments],
            cwd=working_directory,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout

    return run_python


def test_huggingface_export_loads_with_datasets(export_release, run_loader):
    release, directory = export_release("hf", "--licence", "CC-BY-4.0")
    program = (
        "import datasets, json, sys; dataset = datasets.load_dataset(sys.argv[1]); "
        "print(json.dumps({split: list(rows) for split, rows in dataset.items()}))"
    )
    loaded = json.loads(run_loader("-c", program, directory))
    assert sum(map(len, loaded.values())) == release.size
    assert loaded == {s: parse_jsonl((directory / f"{s}.jsonl").read_bytes()) for s in loaded}
    card = (directory / "README.md").read_text()
    for expected in (
        'license: "cc-by-4.0"',
        "one at a time",
        "riddles.jsonl",
        release.hash,
        "Audit",
    ):
        assert expected in card


def test_lm_eval_export_runs_from_any_directory(export_release, run_loader, tmp_path):
    release, directory = export_release("lm-eval")
    task = ["--include_path", directory, "--tasks", "riddlesmith_v1"]
    run_loader(
        "-m",
        "lm_eval",
        "--model",
        "dummy",
        *task,
        "--log_samples",
        "--output_path",
        tmp_path / "out",
    )
    (samples,) = (tmp_path / "out").rglob("samples_*.jsonl")
    samples_by_id = {
        row["doc"]["id"]: (
            int(row["target"]),
            [argument["arg_1"] for argument in row["arguments"].values()],
        )
        for row in parse_jsonl(samples.read_bytes())
    }
    assert samples_by_id == {
        item.uid: (item.label, item.choices) for item in release.items.filter(split="test")
    }


def test_mdriddle_export_stores_text_cells_and_reimports(export_release):
    release, directory = export_release("mdriddle")
    header, row = openpyxl.load_workbook(directory / "BT_riddle.xlsx").active.rows
    assert [cell.value for cell in header] == ["riddle", *(f"choice{n}" for n in range(5)), "label"]
    assert {(cell.value, cell.data_type) for cell in row} >= {("=1+1", "s"), ("007", "s")}
    for name in ("xlsx", "csv"):
        run_command("import_riddles", *directory.glob(f"*.{name}"), "--collection", name)
        imported = Riddle.objects.filter(collection__name=name)
        fields = ("question", "hint", "answer")
        assert sorted(imported.values_list(*fields)) == sorted(release.items.values_list(*fields))
