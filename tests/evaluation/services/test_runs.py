import io
import sys

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError

from evaluation.models import Prediction, Run
from evaluation.services.run_context import RunContext, delete_checkpoints
from evaluation.services.runs import SolverConfig, execute_run, request_run
from evaluation.solvers.baselines import FrequencyBaseline
from riddlesmith.progress import ignore_progress
from tests.support.actions import import_rows, make_release, run_command, run_queued_jobs
from tests.support.samples import STARTER_PATH, parse_jsonl


def run_evaluation(*arguments):
    return run_command("evaluate", "v1", *arguments, "--json")


def test_written_predictions_reproduce_metrics(release, tmp_path):
    path = tmp_path / "predictions.jsonl"
    original = run_evaluation("--solver", "random", "--predictions", path)
    assert {"id", "question", "choice"} <= parse_jsonl(path.read_bytes())[0].keys()
    uploaded = run_evaluation("--score", path)
    assert (uploaded["by_type"], uploaded["items"]) == (original["by_type"], 20)


def test_predictions_file_replaces_only_earlier_output(release, tmp_path):
    path, notes = tmp_path / "predictions.jsonl", tmp_path / "notes.txt"
    for solver in ("random", "longest"):
        run_evaluation("--solver", solver, "--predictions", path)
    content = path.read_bytes()
    notes.write_text("mine")
    for arguments in (("--score", path, path), ("--solver", "random", notes)):
        with pytest.raises(CommandError, match=arguments[2].name):
            run_evaluation(*arguments[:2], "--predictions", arguments[2])
    assert (path.read_bytes(), notes.read_text(), Run.objects.count()) == (content, "mine", 2)


def test_solver_is_not_trained_on_test_items(release, monkeypatch):
    examples = []
    monkeypatch.setattr(FrequencyBaseline, "fit", lambda _, a, b, context: examples.extend(a + b))
    run_evaluation("--solver", "frequency")
    expected_uids = release.items.exclude(split="test").values_list("uid", flat=True)
    assert sorted(example.problem.id for example in examples) == sorted(expected_uids)


def test_duplicate_execution_stores_predictions_once(release):
    run = request_run(release, SolverConfig("longest"), None)
    for copy in [Run.objects.get(pk=run.pk) for _ in range(2)]:
        execute_run(copy, ignore_progress)
    assert Prediction.objects.count() == 20


@pytest.mark.parametrize(("solver", "queue"), [("random", "default"), ("encoder", "gpu")])
def test_request_run_selects_queue_by_solver(release, solver, queue):
    assert request_run(release, SolverConfig(solver), None).job.queue == queue


def test_checkpoint_replaces_previous_file_until_deleted(release, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    run = request_run(release, SolverConfig("random"), None)
    for content in (b"1" * 2**21, b"2" * 2**21):
        RunContext(run, ignore_progress).save_bytes("checkpoint", content)
    assert RunContext(run, ignore_progress).load_bytes("checkpoint") == content
    assert len(default_storage.listdir(f"runs/{run.pk}")[1]) == 1
    orphan_path = default_storage.save(f"runs/{run.pk + 1}/saved", io.BytesIO(b"of a deleted run"))
    delete_checkpoints(run)
    assert not default_storage.exists(orphan_path)
    assert not default_storage.listdir(f"runs/{run.pk}")[1]


def test_missing_extra_error_names_install_command(release, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("evaluation.solvers.encoder.s")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(CommandError, match=r"pip install.*\[models\]"):
        run_evaluation("--solver", "encoder")


def test_out_of_memory_error_suggests_smaller_model(release, monkeypatch):
    monkeypatch.setattr(FrequencyBaseline, "fit", lambda *_: bytearray(2**62))
    with pytest.raises(CommandError, match="smaller model or batch"):
        run_evaluation("--solver", "frequency")


def test_worker_rejects_hub_name_that_is_local_directory(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    request_run(release, SolverConfig("encoder", "private"), None)
    (tmp_path / "private").mkdir()  # Only the worker has it.
    run_queued_jobs()
    assert "the lead has added" in Run.objects.get().job.error


def test_glyph_ranks_all_answers_and_explains_guesses(tmp_path, annotator, make_client):
    import_rows(STARTER_PATH.read_bytes())
    make_release()
    path = tmp_path / "predictions.jsonl"
    result = run_evaluation("--solver", "glyph", "--open", "--predictions", path)
    assert result["types"] == ["character"] and set(result["open"]) == {"first", "first_ten"}
    assert {len(line["ranked"]) for line in parse_jsonl(path.read_bytes())} == {10}
    guesses = run_command("solve", "日月同辉（打一字）", "--json")["guesses"]
    assert any(guess["answer"] == "明" and guess["reasons"] for guess in guesses)
    assert "明" in make_client(annotator).get("/evaluate/solve/", {"q": "日月同辉"}).text
