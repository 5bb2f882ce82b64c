"""The solver registry. Importing it loads no model code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from evaluation.solvers.base import Solver
from evaluation.solvers.encoder.settings import DEFAULT_MODEL, PRESETS, EncoderSettings
from evaluation.solvers.glyph.settings import GlyphSettings
from evaluation.solvers.language.settings import ChatSettings, LikelihoodSettings
from riddles.text import gettext_noop
from riddles.text.riddle_types import CHARACTER


class NoSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class SolverSpec:
    """A solver's name, settings schema and implementation."""

    name: str
    summary: str  # untranslated
    implementation: str  # module:class, relative to evaluation.solvers
    settings: type[BaseModel] = NoSettings
    defaults: Mapping[str, Any] = field(default_factory=dict)
    model_kind: Literal["", "weights", "endpoint"] = ""  # empty if the solver takes no model
    default_model: str = ""
    default_types: tuple[str, ...] = ()  # riddle types; empty means all
    can_rank: bool = False

    @property
    def is_heuristic(self) -> bool:
        """Whether the solver is a heuristic baseline, which takes no settings."""
        return self.settings is NoSettings

    def build_solver(self, settings: Mapping[str, Any], *model: str) -> Solver:
        """Instantiate the solver. `model` is a hub name or path, or a URL, key and model name."""
        factory: Callable[..., Solver] = resolve_name(f"evaluation.solvers.{self.implementation}")
        return factory() if self.is_heuristic else factory(*model, self.settings(**settings))


_ENCODER_CLASS = "encoder.solver:EncoderSolver"
_SPECS = (
    SolverSpec("random", gettext_noop("Picks at random."), "baselines:RandomBaseline"),
    SolverSpec(
        "frequency",
        gettext_noop("Picks the option that was most often an answer in training."),
        "baselines:FrequencyBaseline",
    ),
    SolverSpec("longest", gettext_noop("Picks the longest option."), "baselines:LongestBaseline"),
    SolverSpec(
        "overlap",
        gettext_noop("Picks the option that shares most characters with the question."),
        "baselines:OverlapBaseline",
    ),
    SolverSpec(
        "glyph",
        gettext_noop("Learns which components a character riddle's words point to. No download."),
        "glyph.solver:GlyphSolver",
        GlyphSettings,
        default_types=(CHARACTER,),
        can_rank=True,
    ),
    SolverSpec(
        "encoder",
        gettext_noop("Fine-tunes an encoder from the hub or a directory."),
        _ENCODER_CLASS,
        EncoderSettings,
        model_kind="weights",
        default_model=DEFAULT_MODEL,
    ),
    *(
        SolverSpec(
            name,
            gettext_noop("One of the paper's five baselines, with the paper's settings."),
            _ENCODER_CLASS,
            EncoderSettings,
            preset.settings.model_dump(),
            model_kind="weights",
            default_model=preset.model,
        )
        for name, preset in PRESETS.items()
    ),
    SolverSpec(
        "likelihood",
        gettext_noop("Scores each option by its log-likelihood under a local language model."),
        "language.likelihood:LikelihoodSolver",
        LikelihoodSettings,
        model_kind="weights",
    ),
    SolverSpec(
        "chat",
        gettext_noop("Asks a language model behind an OpenAI-compatible endpoint."),
        "language.chat:ChatSolver",
        ChatSettings,
        model_kind="endpoint",
    ),
)
SOLVERS = {spec.name: spec for spec in _SPECS}
