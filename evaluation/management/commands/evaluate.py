from argparse import ArgumentParser
from pathlib import Path
from typing import Any, override

from evaluation.management.arguments import add_solver_arguments, build_solver_config
from evaluation.models import Run
from evaluation.selectors.runs import iter_prediction_lines
from evaluation.services.prediction_uploads import parse_predictions, score_upload
from evaluation.services.runs import request_run
from evaluation.solvers.registry import SOLVERS
from riddles.imports.sources import SourceFile
from riddles.models import Release
from riddlesmith.exceptions import ApplicationError
from riddlesmith.files.outputs import check_file, replace_file
from riddlesmith.jobs.runner import run_job_inline
from riddlesmith.jobs.services import retry_job
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars

_OUTPUT_KIND = "predictions"


class Command(ApplicationCommand):
    help = "Train a solver if it learns, and score it on a release's test split."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the arguments to run a solver, score a predictions file or resume a run."""
        add_solver_arguments(parser)
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("--solver", metavar="S", help=", ".join(SOLVERS))
        source.add_argument("--score", type=Path, metavar="FILE", help="predictions as JSONL")
        source.add_argument("--resume", type=int, metavar="RUN", help="an interrupted run")
        parser.add_argument("--model", default="", help="a hub name, directory or added model")
        parser.add_argument("--seed", type=int, default=0, metavar="N")
        parser.add_argument("--open", action="store_true", help="also answer with no choices given")
        parser.add_argument("--predictions", type=Path, metavar="FILE", help="write them as JSONL")

    @override
    def handle(self, *args: Any, name: str, predictions: Path | None, **options: Any) -> None:
        """Evaluate a solver or predictions file on a release, and print the metrics."""
        release = Release.get_frozen_by_name(name, options["collection"])
        inputs = [options["score"]] if options["score"] else []
        if predictions:  # Fail before training, not after it.
            predictions.parent.mkdir(parents=True, exist_ok=True)
            check_file(predictions, _OUTPUT_KIND, inputs=inputs)
        run = self.prepare_run(release, options)
        assert run.job is not None
        with show_progress_bars() as progress:
            run_job_inline(run.job, progress)
        run.refresh_from_db()
        if run.metrics is None:
            raise ApplicationError(run.job.error or f"Run {run.pk} was cancelled.")

        if predictions:
            with replace_file(predictions, _OUTPUT_KIND, inputs=inputs) as path:
                path.write_bytes("".join(iter_prediction_lines(run)).encode())
        if options["json"]:
            header = {"run": run.pk, "release": name, "release_hash": release.hash}
            fields = ("solver", "model", "settings", "seed", "types", "facts")
            self.write_json(header | run.metrics | {field: getattr(run, field) for field in fields})
        else:
            self.print_metrics(run, run.metrics)

    def prepare_run(self, release: Release, options: dict[str, Any]) -> Run:
        """Return the evaluation run to execute: scored from a file, resumed, or newly created."""
        if path := options["score"]:
            rows = parse_predictions(SourceFile.from_path(path).content)
            return score_upload(release, options["model"] or path.name, rows, options["type"], None)
        if (run_id := options["resume"]) is not None:
            if not (run := Run.get_solver_runs().filter(release=release, pk=run_id).first()):
                raise ApplicationError(f"{release} has no run {run_id}.")
            if run.job and run.job.can_retry:
                retry_job(run.job)
            return run
        config = build_solver_config(options["solver"], options["model"], dict(options["set"]))
        fields = {"types": options["type"], "seed": options["seed"], "open": options["open"]}
        run = request_run(release, config, None, publish=False, **fields)
        if config.spec.model_kind:
            self.stderr.write(f"If this is interrupted, continue with --resume {run.pk}.", str)
        return run

    def print_metrics(self, run: Run, metrics: dict[str, Any]) -> None:
        """Print a run's accuracy by riddle type and overall, with 95% confidence intervals."""
        self.stdout.write(f"Run {run.pk}: {run} on {run.release}")
        open_rows = {f"open, {name}": row for name, row in metrics.get("open", {}).items()}
        for label, row in (metrics["by_type"] | {"all": metrics} | open_rows).items():
            low, high = row["interval"]
            chance = f"  chance {row['chance']:.1%}" if "chance" in row else ""
            self.stdout.write(
                f"{label:16} {row['accuracy']:6.1%}  ({low:.1%} to {high:.1%})"
                f"  {row['correct']:,} of {row['items']:,}{chance}"
            )
        self.stdout.write(f"Ties: {metrics['ties']:,}. Unparsed: {metrics['unparsed']:,}.")
