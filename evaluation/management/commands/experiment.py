from argparse import ArgumentParser
from typing import Any, override

from evaluation.management.arguments import add_solver_arguments, build_solver_config
from evaluation.selectors.runs import build_results_table
from evaluation.services.experiments import Design, request_experiment
from evaluation.services.model_storage import share_models
from evaluation.services.runs import SolverConfig
from riddles.models import Release
from riddles.splits import SPLITS
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.runner import run_jobs_inline
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Run one of the paper's experiments. Running workers share its jobs."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the arguments for the release, kind of experiment, solvers, seeds and sizes."""
        add_solver_arguments(parser)
        parser.add_argument("--design", choices=Design.values, default="baselines")
        repeatable: dict[str, Any] = {"action": "append", "help": "may be repeated"}
        parser.add_argument("--solver", required=True, metavar="S[:MODEL]", **repeatable)
        parser.add_argument("--seed", type=int, metavar="N", **repeatable)
        parser.add_argument("--size", type=int, metavar="N", help="default: the paper's")
        parser.add_argument("--test-size", type=int, metavar="N", help="for transfer; default 300")

    @override
    def handle(self, *args: Any, name: str, design: str, **options: Any) -> None:
        """Create an experiment, run its jobs in this process, and print its results table."""
        release = Release.get_frozen_by_name(name, options["collection"])
        configs = _build_configs(options["solver"], dict(options["set"]))
        fields = {"seeds": options["seed"] or [0], "types": options["type"]}
        fields |= {"size": options["size"], "test_size": options["test_size"]}
        directories = {config.model for config in configs if config.from_folder}
        with show_progress_bars() as progress, share_models(directories, progress):
            experiment = request_experiment(release, design, configs, None, publish=False, **fields)
            run_jobs_inline(experiment.list_jobs, progress, self.print_remaining_jobs)
        table = build_results_table(experiment)
        if options["json"]:
            self.write_json({"experiment": experiment.pk, "design": design} | table)
        else:
            self.print_table(table["columns"], table["rows"])
        if errors := experiment.list_errors():
            raise ApplicationError(" ".join(errors))

    def print_table(self, columns: list[dict[str, Any]], rows: list[dict[str, Any]]) -> None:
        """Print accuracies by solver (rows) and dataset variant, such as riddle type (columns).

        The last rows have each variant's training, validation and test item counts.
        """
        lines = [["", *(column["name"] for column in columns)]]
        lines += [[f"{r['solver']} {r['model']}", *map(_format_cell, r["cells"])] for r in rows]
        lines += [[f"{split} items", *(f"{c[split]:,}" for c in columns)] for split in SPLITS]
        width = max(len(line[0]) for line in lines)
        for label, *cells in lines:
            self.stdout.write(label.ljust(width) + "".join(cell.rjust(16) for cell in cells))


def _build_configs(names: list[str], settings: dict[str, Any]) -> list[SolverConfig]:
    """Parse `SOLVER[:MODEL]` names, giving each solver the `settings` that it supports."""
    configs = []
    for solver, _separator, model in (name.partition(":") for name in names):
        field_names = SolverConfig(solver).spec.settings.model_fields
        supported = {name: value for name, value in settings.items() if name in field_names}
        configs.append(build_solver_config(solver, model, supported))
    if unused := sorted(set(settings).difference(*(config.settings for config in configs))):
        raise ApplicationError(f"None of these solvers has the setting {', '.join(unused)}.")
    return configs


def _format_cell(cell: dict[str, Any]) -> str:
    """Format a solver's accuracy over random seeds as text: mean ± standard deviation."""
    mean = "–" if cell["accuracy"] is None else f"{cell['accuracy']:.1%}"
    return mean if cell["deviation"] is None else f"{mean} ± {cell['deviation']:.1%}"
