"""Experiments: one request that creates a run for each solver, column and seed."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from evaluation.models import Experiment
from evaluation.selectors.runs import ALL_TYPES
from evaluation.services.runs import SolverConfig, request_run, resolve_test_types
from riddles.models import Release
from riddles.releases.services import MAX_SEED, validate_seed
from riddles.splits import TEST
from riddles.text.riddle_types import NUMBER, TEASER
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.services import cancel_job, enqueue_job, require_job_owner, retry_job
from riddlesmith.progress import ProgressCallback

if TYPE_CHECKING:
    from evaluation.services.derived_releases import ReleaseDeriver

Design = Experiment.Design
MAX_SOLVER_COUNT, MAX_SEED_COUNT = 12, 10
DISTRACTORS_TYPES = (TEASER, NUMBER)  # on which the paper varies the distractor count


class _Column(NamedTuple):
    name: str
    release: Release
    test_types: Sequence[str]
    train_types: Sequence[str]


@transaction.atomic
def request_experiment(
    release: Release,
    design: str,
    solvers: Sequence[SolverConfig],
    user: User | None,
    *,
    seeds: Sequence[int] = (0,),
    types: Sequence[str] = (),
    size: int | None = None,
    test_size: int | None = None,
    publish: bool = True,
) -> Experiment:
    """Create and enqueue an experiment on `solvers`; see `request_run` for `user`, `publish`.

    `size` limits training riddles (all, if `design` varies the distractor count), and `test_size`
    the test riddles if it tests on an unseen type. They and `types` default to the paper's.
    """
    seeds = list(dict.fromkeys(seeds))
    for name, value, low, high in (
        ("solvers", len(solvers), 1, MAX_SOLVER_COUNT),
        ("seeds", len(seeds), 1, MAX_SEED_COUNT),
        ("size", size, 10, MAX_SEED),
        ("test_size", test_size, 10, MAX_SEED),
    ):
        if value is not None and not low <= value <= high:
            raise ApplicationError(
                _("Invalid count %(value)d for %(name)s; expected %(min)d to %(max)d.")
                % {"name": name, "value": value, "min": low, "max": high}
            )
    for seed in seeds:
        validate_seed(seed)
    preferred_types = DISTRACTORS_TYPES if design == Design.DISTRACTORS else ()
    types = resolve_test_types(release, types, preferred_types)
    if design == Design.TRANSFER and len(types) < 2:
        message = _("A transfer needs at least two types; got only %(type)s.")
        raise ApplicationError(message % {"type": types[0]})
    request: dict[str, Any] = {"solvers": [asdict(config.apply_defaults()) for config in solvers]}
    request |= {"seeds": seeds, "types": types, "size": size, "test_size": test_size}
    experiment = Experiment.objects.create(release=release, design=design, request=request)
    experiment.job = enqueue_job(
        "experiment", f"{design} · {release}", user, publish=publish, experiment=experiment.pk
    )
    experiment.save(update_fields=["job"])
    return experiment


def schedule_experiment(experiment: Experiment, progress: ProgressCallback) -> None:
    """Build an experiment's releases, and enqueue a job per run so that workers can share them."""
    # This imports SciPy, which the web process must not load.
    from evaluation.services.derived_releases import ReleaseDeriver

    assert experiment.job is not None
    progress(_("Deriving releases"), 0, 0)
    is_derived, request = experiment.design != Design.BASELINES, experiment.request
    deriver = ReleaseDeriver(experiment.release, progress) if is_derived else None
    columns = list(_iter_columns(experiment, deriver))
    with transaction.atomic():
        Experiment.objects.select_for_update(no_key=True).get(pk=experiment.pk)
        if experiment.runs.exists():
            return
        if deriver:
            deriver.save_releases()
        rows = enumerate(request["solvers"])
        for column, (row_index, config), seed in product(columns, rows, request["seeds"]):
            request_run(
                column.release,
                SolverConfig(**config),
                experiment.job.created_by,
                types=column.test_types,
                train_types=column.train_types,
                seed=seed,
                experiment=experiment,
                cell=[row_index, column.name],
                train_limit=None if is_derived else request["size"],
            )
        progress(_("Storing"), 0, 0)  # If the job was cancelled, this rolls its runs back.


def _iter_columns(experiment: Experiment, deriver: ReleaseDeriver | None) -> Iterator[_Column]:
    """Yield the settings that an experiment compares, one per column of its results table.

    Each has a name, the release to evaluate on, and the riddle types to test and to train on.
    """
    types = experiment.request["types"]
    size = experiment.request["size"] or Experiment.DEFAULT_SIZES.get(Design(experiment.design), 0)
    prefix = f"experiment {experiment.pk}"  # A listed release's name cannot contain a space.
    if deriver is None:
        yield from (_Column(name, experiment.release, [name], [name]) for name in types)
        if len(types) > 1:
            yield _Column(ALL_TYPES, experiment.release, types, types)
    elif experiment.design == Design.TRANSFER:
        test_size = experiment.request["test_size"] or Experiment.DEFAULT_TEST_SIZE
        for target in types:
            sources = [name for name in types if name != target]
            splits = deriver.split_by_type(target, sources, size, test_size)
            release = deriver.build_release(f"{prefix} {target}", splits)
            yield _Column(target, release, [target], sources)
    else:
        splits = deriver.split_by_ratio(types, size)
        for count in range(1, 6):
            release = deriver.build_release(f"{prefix} {count}", splits, choice_count=count + 1)
            test_types = [name for name in types if release.counts.get(name, {}).get(TEST)]
            yield _Column(str(count), release, test_types, types)


def cancel_experiment(experiment: Experiment, user: User) -> None:
    """Cancel an experiment's unfinished jobs; `user` must be its creator or a team lead."""
    assert experiment.job is not None
    require_job_owner(experiment.job, user)
    cancel_job(experiment.job)  # This comes first, since the job may be creating more runs.
    for job in experiment.list_jobs():
        cancel_job(job)


def retry_experiment(experiment: Experiment, user: User) -> None:
    """Requeue an experiment's failed or cancelled jobs; `user` must be its creator or a lead."""
    for job in experiment.list_jobs():
        require_job_owner(job, user)
        if job.can_retry:
            retry_job(job)
