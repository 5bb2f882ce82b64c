"""Reproduction of the paper on a new release, and estimates of its duration."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import count
from statistics import fmean
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Avg, Count
from django.db.models.functions import Length
from django.utils.translation import gettext as _

from evaluation.models import Experiment, Pace
from evaluation.services.experiments import DISTRACTORS_TYPES, Design, request_experiment
from evaluation.services.runs import SolverConfig, request_run, resolve_test_types
from evaluation.solvers.base import SolverError
from evaluation.solvers.encoder.settings import DEFAULT_MODEL, PRESETS
from riddles.models import Collection, Release, Riddle
from riddles.releases.services import build_release, create_release
from riddles.splits import TRAIN
from riddles.text.riddle_types import CHARACTER
from riddlesmith.accounts.models import User
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError, require_models_extra
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import enqueue_job
from riddlesmith.progress import ProgressCallback

_HEURISTICS = [SolverConfig(name) for name in ("frequency", "longest", "overlap")]
_LARGE_MODEL_FACTOR = 3.5  # twice the layers, a third wider
_OVERHEAD_SECONDS_PER_RIDDLE = 0.0045  # for the release, the heuristic baselines and glyph


class _Plan(NamedTuple):
    baselines: list[SolverConfig]
    sizes: Mapping[str, int]  # by design; the default is the paper's size


_FULL_PLAN = _Plan([SolverConfig(name) for name in PRESETS], {})
_QUICK_PLAN = _Plan(
    [SolverConfig("bert-base-chinese", settings={"form": "joint", "epochs": 2})],
    {Design.BASELINES: 500, Design.TRANSFER: 300, Design.DISTRACTORS: 300},
)


def get_next_release_name(collection: Collection) -> str:
    """Return the first name of the form `paper-N` that no release of `collection` has."""
    used_names = set(collection.releases.values_list("name", flat=True))
    return next(name for number in count(1) if (name := f"paper-{number}") not in used_names)


def request_reproduction(
    collection: Collection, quick: bool, throughput: Pace, user: User | None, publish: bool = True
) -> Job:
    """Create a release `paper-N`, and enqueue the benchmark paper's experiments on it.

    It keeps the imported choices, as the paper used its own. The encoder baselines are skipped
    if measuring the training speed, `throughput`, failed.
    """
    options: dict[str, Any] = {"quick": quick, "baselines": not throughput.problem}
    with lock_collection(collection.pk), transaction.atomic():
        collection.acquire_lock()
        name = get_next_release_name(collection)
        release = create_release(collection, name, Release.Mode.KEEP, user=user)
        return enqueue_job("reproduce", name, user, publish=publish, release=release.pk, **options)


def schedule_reproduction(
    release: Release, is_quick: bool, has_baselines: bool, progress: ProgressCallback
) -> None:
    """Build and freeze `release`, then enqueue the original paper's experiments on it once."""
    build_release(release, progress, freeze=True)
    plan, user = _QUICK_PLAN if is_quick else _FULL_PLAN, release.created_by
    solvers = [*(plan.baselines if has_baselines else ()), *_HEURISTICS]
    with transaction.atomic():
        release.collection.acquire_lock()
        if release.experiments.exists():
            return
        types = resolve_test_types(release)
        for design in Design.values:
            if design != Design.TRANSFER or len(types) > 1:
                request_experiment(release, design, solvers, user, size=plan.sizes.get(design))
        request_run(release, SolverConfig("frequency"), user)  # on the whole training split
        if CHARACTER in types and release.counts[CHARACTER].get(TRAIN):
            request_run(release, SolverConfig("glyph"), user)


def record_throughput(progress: ProgressCallback) -> Pace:
    """Time a few encoder training steps, and store the timings or the reason for failure."""
    try:
        with require_models_extra():
            from evaluation.solvers.encoder.throughput import measure_throughput

            seconds = measure_throughput(DEFAULT_MODEL, partial(progress, _("Training")))
            return Pace.objects.create(seconds=seconds)
    except (ApplicationError, SolverError) as error:
        return Pace.objects.create(problem=str(error))


class _Dataset(NamedTuple):
    size: float
    question_length: float  # mean, in characters
    answer_length: float

    def count_tokens(self, choice_count: int, is_joint: bool) -> float:
        """Estimate the number of tokens that a model reads in one pass over this dataset.

        With `is_joint`, a question and all its choices form one sequence. Otherwise, the
        question is repeated with each choice.
        """
        if is_joint:
            return self.size * (self.question_length + 2 + choice_count * (self.answer_length + 1))
        return self.size * choice_count * (self.question_length + self.answer_length + 3)

    def take_subset(self, limit: float, fraction: float = 1) -> _Dataset:
        """Return a copy whose riddle count is `fraction * min(limit, size)`, for time estimates."""
        return self._replace(size=fraction * min(limit, self.size))


def _merge_datasets(parts: list[_Dataset], max_weight: float = float("inf")) -> _Dataset:
    """Combine dataset statistics: sum the sizes, and average text lengths weighted by size."""
    weights = [min(part.size, max_weight) for part in parts]
    question_length = fmean([part.question_length for part in parts], weights)
    answer_length = fmean([part.answer_length for part in parts], weights)
    return _Dataset(sum(part.size for part in parts), question_length, answer_length)


def _iter_workloads(
    by_type: Mapping[str, _Dataset], sizes: Mapping[str, int]
) -> Iterator[tuple[_Dataset, _Dataset, int]]:
    """Yield the data sizes of each training run in the original paper's experiments.

    Each tuple has the training set's statistics, the test set's, and the choices per item.
    """
    parts = list(by_type.values())
    for data in [*parts, _merge_datasets(parts)] if len(parts) > 1 else parts:
        train = data.take_subset(min(0.8 * data.size, sizes.get(Design.BASELINES, data.size)))
        yield train, data.take_subset(data.size / 10), 5
    size = sizes.get(Design.TRANSFER, Experiment.DEFAULT_SIZES[Design.TRANSFER])
    for target, test in by_type.items():
        if sources := [data for name, data in by_type.items() if name != target]:
            train = _merge_datasets(sources, size / len(sources)).take_subset(size, 0.9)
            yield train, test.take_subset(Experiment.DEFAULT_TEST_SIZE), 5
    size = sizes.get(Design.DISTRACTORS, Experiment.DEFAULT_SIZES[Design.DISTRACTORS])
    data = _merge_datasets([by_type[t] for t in DISTRACTORS_TYPES if t in by_type] or parts, size)
    for choice_count in range(2, 7):
        yield data.take_subset(size, 0.72), data.take_subset(size, 0.2), choice_count


def _estimate_seconds(collection: Collection, plan: _Plan, throughput: Pace) -> float:
    """Estimate the seconds to train and test the models in `plan` at the speed `throughput`."""
    riddles = collection.riddles.filter(state=Riddle.State.ACTIVE).values_list("type")
    rows = riddles.annotate(
        Count("id"), q=Avg(Length("question") + Length("hint")), a=Avg(Length("answer"))
    )
    by_type = {name: _Dataset(*values) for name, *values in rows}
    total = 10 + _OVERHEAD_SECONDS_PER_RIDDLE * sum(data.size for data in by_type.values())
    if not (by_type and (cost := throughput.seconds)):
        return total
    for config in plan.baselines:
        settings = config.apply_defaults().settings
        is_joint = settings["form"] == "joint"
        factor = _LARGE_MODEL_FACTOR if "large" in config.solver else 1
        token_seconds = cost["trained"] + cost["scored"] / 8  # Validation is 1/8 of training.
        for train, test, choice_count in _iter_workloads(by_type, plan.sizes):
            epoch_seconds = train.size / settings["batch_size"] * cost["step"]
            epoch_seconds += train.count_tokens(choice_count, is_joint) * token_seconds
            test_seconds = test.count_tokens(choice_count, is_joint) * cost["scored"]
            total += factor * (cost["loading"] + settings["epochs"] * epoch_seconds + test_seconds)
    return total


def describe_duration(collection: Collection, is_quick: bool, throughput: Pace) -> str:
    """Estimate one worker's time to rerun the paper's experiments, as a translated phrase."""
    seconds = _estimate_seconds(collection, _QUICK_PLAN if is_quick else _FULL_PLAN, throughput)
    if seconds > 48 * 3600:
        return _("about %(count)d days") % {"count": round(seconds / 86400)}
    if seconds > 100 * 60:
        return _("about %(count)d hours") % {"count": round(seconds / 3600)}
    if seconds >= 90:
        return _("about %(count)d minutes") % {"count": round(seconds / 60)}
    return _("about a minute")
