"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evaluation.models import ModelSource
from evaluation.services.runs import SolverConfig
from riddles.text.riddle_types import RIDDLE_TYPES


def _parse_setting(text: str) -> tuple[str, str | None]:
    """Parse a `--set NAME=VALUE` argument into (name, value); the value "null" becomes None."""
    name, separator, value = text.partition("=")
    if not separator:
        raise ArgumentTypeError(f"invalid setting {text!r}; expected NAME=VALUE")
    return name.replace("-", "_"), None if value == "null" else value


def add_solver_arguments(parser: ArgumentParser) -> None:
    """Add the release name and the --collection, --type, --set and --json options."""
    parser.add_argument("name", metavar="NAME", help="a frozen release")
    parser.add_argument("--collection", metavar="NAME")
    repeatable: dict[str, Any] = {"action": "append", "default": [], "help": "may be repeated"}
    parser.add_argument("--type", choices=RIDDLE_TYPES, **repeatable)
    parser.add_argument("--set", type=_parse_setting, metavar="NAME=VALUE", **repeatable)
    parser.add_argument("--json", action="store_true")


def build_solver_config(solver: str, model: str, settings: Mapping[str, Any]) -> SolverConfig:
    """Build a `SolverConfig`, allowing a model directory since command users have disk access."""
    needs_weights = SolverConfig(solver).spec.model_kind == "weights"
    is_registered = ModelSource.objects.filter(name=model).exists()
    if needs_weights and model and not is_registered and Path(model).is_dir():
        return SolverConfig(solver, str(Path(model).resolve()), settings, from_folder=True)
    return SolverConfig(solver, model, settings)
