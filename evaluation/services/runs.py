"""Creation, execution and deletion of runs, and idempotency keys for repeated requests."""

import json
import math
import platform
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from pydantic import ValidationError

from evaluation.models import Prediction, RequestKey, Run
from evaluation.selectors.runs import build_problem, list_split_items, load_examples
from evaluation.services.follow_up_jobs import enqueue_item_analysis
from evaluation.services.glyph import store_glyph_model_if_needed
from evaluation.services.model_sources import resolve_model
from evaluation.services.model_storage import get_local_directory
from evaluation.services.run_context import RunContext, delete_checkpoints
from evaluation.solvers.base import OpenAnswerSolver, Solver, SolverError, SolverOutput
from evaluation.solvers.registry import SOLVERS, SolverSpec
from evaluation.statistics.metrics import MAX_RANK, Outcome, compute_metrics, select_choice
from riddles.models import Item, Release
from riddles.releases.services import validate_seed
from riddles.splits import TEST, TRAIN, VALIDATION
from riddles.text.normalization import compute_digest, get_answer_key
from riddles.validators import INVALID_CHARACTER_PATTERN
from riddlesmith import __version__
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import insert_instances
from riddlesmith.exceptions import ApplicationError, ConflictError, require_models_extra
from riddlesmith.jobs.registry import DEFAULT_QUEUE, GPU_QUEUE
from riddlesmith.jobs.services import enqueue_job
from riddlesmith.progress import ProgressCallback

_MIN_RUNS_FOR_ANALYSIS = 5  # Five wins to none is the smallest significant sign test.
_PACKAGES = ("numpy", "torch", "transformers", "openai")  # whose versions a run records


@dataclass(frozen=True)
class SolverConfig:
    """A solver with its model and settings. The field names are stored in `Experiment.request`."""

    solver: str
    model: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    from_folder: bool = False  # whether `model` is a directory path

    @property
    def spec(self) -> SolverSpec:
        """The solver's registry entry. An unknown solver name raises `ApplicationError`."""
        if self.solver not in SOLVERS:
            message = _("There is no solver named %(name)s. There are: %(names)s")
            raise ApplicationError(message % {"name": self.solver, "names": ", ".join(SOLVERS)})
        return SOLVERS[self.solver]

    def apply_defaults(self) -> SolverConfig:
        """Validate this configuration, and return a copy in which every default is explicit."""
        spec = self.spec
        model = self.model or spec.default_model
        if not self.from_folder:
            resolve_model(spec, model)
        try:
            settings = spec.settings.model_validate({**spec.defaults, **self.settings})
        except ValidationError as error:
            messages = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
            names = ", ".join(spec.settings.model_fields) or _("none")
            raise ApplicationError(
                _("%(problems)s The settings of %(solver)s are: %(names)s")
                % {"problems": " ".join(messages), "solver": spec.name, "names": names}
            ) from error
        return replace(self, model=model, settings=settings.model_dump())


def resolve_test_types(
    release: Release, requested: Sequence[str] = (), preferred: Sequence[str] = ()
) -> list[str]:
    """Return the riddle types to score, validating `requested` against the test split.

    If none is requested, return the `preferred` types that it has, falling back to all its types.
    """
    release.require_frozen()
    available = sorted(name for name, by_split in release.counts.items() if by_split.get(TEST))
    if set(requested) - set(available) or not available:
        types, names = ", ".join(requested or release.counts), ", ".join(available) or _("none")
        raise ApplicationError(
            _("The test split of %(name)s has no items of the types %(types)s. It has: %(names)s")
            % {"name": release.name, "types": types, "names": names}
        )
    return sorted(set(requested)) or [name for name in available if name in preferred] or available


@transaction.atomic
def request_run(
    release: Release,
    config: SolverConfig,
    user: User | None,
    *,
    types: Sequence[str] = (),
    train_types: Sequence[str] = (),
    seed: int = 0,
    open: bool = False,
    publish: bool = True,
    **experiment_fields: Any,
) -> Run:
    """Create a run on a frozen release, and enqueue its job, which `user` owns unless None.

    It scores `types` (default: those that the solver supports) after training on `train_types`
    (default: the scored ones). With `open`, it also ranks all answers without choices. Pass
    `publish=False` to execute the job yourself. `experiment_fields` are further `Run` fields.
    """
    config = config.apply_defaults()
    validate_seed(seed)
    if open and not config.spec.can_rank:
        message = _("The solver %(solver)s needs choices; glyph can do without.")
        raise ApplicationError(message % {"solver": config.solver})
    test_types = resolve_test_types(release, types, config.spec.default_types)
    # A type that is too small to reach the test split can still be trained on.
    has_all_types = not types and test_types == resolve_test_types(release)
    run = Run.objects.create(
        release=release,
        seed=seed,
        types=test_types,
        train_types=sorted(train_types or (release.counts if has_all_types else test_types)),
        open=open,
        **vars(config),
        **experiment_fields,
    )
    queue = DEFAULT_QUEUE if config.spec.is_heuristic else GPU_QUEUE
    title = f"{run} · {release}"
    run.job = enqueue_job("evaluate", title, user, queue=queue, publish=publish, run=run.pk)
    run.save(update_fields=["job"])
    return run


def execute_run(run: Run, progress: ProgressCallback) -> None:
    """Train the run's solver, score the test split and store the results, unless already done."""
    if run.metrics is not None:
        return
    try:
        with require_models_extra():
            _train_and_score(run, progress)
    except SolverError as error:
        raise ApplicationError(str(error)) from error
    except MemoryError as error:
        message = _("Out of memory. Use a smaller model or batch, or a larger machine.")
        raise ApplicationError(message) from error
    delete_checkpoints(run)


def _build_solver(run: Run) -> Solver:
    """Instantiate a run's solver with its settings and its resolved model location."""
    spec = SOLVERS[run.solver]
    if not run.from_folder:
        return spec.build_solver(run.settings, *resolve_model(spec, run.model, get_local_directory))
    directory = get_local_directory(run.model) if run.experiment_id else run.model
    return spec.build_solver(run.settings, directory)


def _build_prediction(run: Run, item: Item, output: SolverOutput) -> Prediction:
    """Build an unsaved `Prediction` that selects the solver's highest-scoring choice."""
    choice, is_tied = select_choice(build_problem(item), output, run.seed)
    return Prediction(
        run=run,
        item=item,
        choice=choice,
        correct=choice == item.label,
        tied=is_tied,
        scores=[float(score) if math.isfinite(score) else None for score in output.scores or ()],
        reasoning=INVALID_CHARACTER_PATTERN.sub("\ufffd", output.reasoning),
    )


def _train_and_score(run: Run, progress: ProgressCallback) -> None:
    """Train a run's solver, predict the test split, and store the predictions and metrics."""
    context, start_time = RunContext(run, progress), time.monotonic()
    progress(_("Loading"), 0, 0)
    solver = _build_solver(run)
    train, validation = load_examples(run, TRAIN), load_examples(run, VALIDATION)
    solver.fit(train, validation, context)

    items = list_split_items(run.release, TEST, run.types)
    problems = list(map(build_problem, items))
    context.report_progress("score", 0, len(items))
    outputs = zip(items, solver.score(problems, context), strict=True)
    predictions = [_build_prediction(run, item, output) for item, output in outputs]
    metadata: dict[str, Any] = {"device": "cpu", "train": len(train), "validation": len(validation)}
    if run.open and isinstance(solver, OpenAnswerSolver):
        answers = run.release.items.filter(type__in=run.types).values_list("answer", flat=True)
        candidates = sorted(set(answers))
        rankings = solver.rank_candidates(problems, candidates, MAX_RANK, context)
        for prediction, ranking in zip(predictions, rankings, strict=True):
            prediction.ranked = ranking
        metadata["candidates"] = len(candidates)

    metadata |= solver.get_metadata()
    metadata["versions"] = {"python": platform.python_version(), "riddlesmith": __version__}
    metadata["versions"] |= {name: version(name) for name in _PACKAGES if name in sys.modules}
    metadata["seconds"] = round(time.monotonic() - start_time, 1)
    if context.warnings:
        metadata["warnings"] = context.warnings
    progress(_("Storing"), 0, len(items))
    record_results(run, predictions, metadata, context.curve)
    if run.solver == "glyph" and not run.experiment_id:
        store_glyph_model_if_needed(run.release.collection, solver, len(train))


def _build_outcome(run: Run, prediction: Prediction) -> Outcome:
    """Reduce a prediction to the inputs of the metrics, such as correctness and answer rank."""
    item, rank = prediction.item, None
    if run.open:
        answer_keys = set(map(get_answer_key, (item.answer, *item.accepted)))
        ranked_keys = enumerate(map(get_answer_key, prediction.ranked), 1)
        rank = next((position for position, key in ranked_keys if key in answer_keys), 0)
    is_parsed, choice_count = prediction.choice is not None, len(item.choices)
    return Outcome(item.type, choice_count, prediction.correct, is_parsed, prediction.tied, rank)


@transaction.atomic
def record_results(
    run: Run,
    predictions: Sequence[Prediction],
    metadata: Mapping[str, Any],
    curve: Sequence[Mapping[str, float]] = (),
) -> None:
    """Store a run's predictions and metrics. If two workers finish one run, the first wins."""
    metrics = compute_metrics([_build_outcome(run, prediction) for prediction in predictions])
    codes = {p.item_id: Run.UNPARSED if p.choice is None else str(p.choice) for p in predictions}
    item_ids = Item.objects.filter(release=run.release_id, split=TEST).values_list("id", flat=True)
    encoded = "".join(codes.get(item_id, Run.NOT_ASKED) for item_id in sorted(item_ids))
    unscored_run = Run.objects.filter(pk=run.pk, metrics__isnull=True)
    if unscored_run.update(metrics=metrics, facts=metadata, curve=curve, picks=encoded):
        insert_instances(predictions)
    run.refresh_from_db()
    heuristics = [name for name, spec in SOLVERS.items() if spec.is_heuristic]
    analysed_runs = run.release.runs.exclude(picks="").exclude(solver__in=heuristics)
    if run.release.derived_from_id is None and analysed_runs.count() >= _MIN_RUNS_FOR_ANALYSIS:
        enqueue_item_analysis(run.release)


def delete_run(run: Run) -> None:
    """Delete a finished run with its job, predictions and checkpoints."""
    assert run.job is not None
    if not run.job.is_finished or run.experiment_id:
        message = _("Run %(id)d cannot be deleted: it is unfinished or belongs to an experiment.")
        raise ApplicationError(message % {"id": run.pk})
    delete_checkpoints(run)
    with transaction.atomic():
        run.delete()
        run.job.delete()


@transaction.atomic
def execute_idempotently(
    user: User, key: str, payload: object, create: Callable[[], int]
) -> tuple[int, bool]:
    """Call `create` once for each user and non-empty key; return its id and whether it is new.

    Reusing a key with a different `payload` raises `ConflictError`.
    """
    if not key:
        return create(), True
    if len(key) > 200 or not key.isprintable():
        raise ApplicationError(_("An idempotency key is at most 200 printable characters."))
    digest = compute_digest(json.dumps(payload, sort_keys=True, default=str))
    record, is_new = RequestKey.objects.get_or_create({"digest": digest}, user=user, key=key)
    if record.digest != digest:
        raise ConflictError(_("This idempotency key was used for another request."))
    if is_new:
        record.made = create()
        record.save(update_fields=["made"])
    return record.made, is_new
