from statistics import fmean

import pytest
from django.core.management import CommandError

from evaluation.models import Experiment, Run
from riddles.models import Release
from tests.support.actions import import_rows, make_release, post_json, run_command, run_queued_jobs
from tests.support.samples import FISH_OPTIONS, generate_rows


def run_experiment(design, *arguments, solver="random"):
    """Return each column's name and its train, validation and test sizes."""
    options = ("--design", design, "--solver", solver, *arguments, "--json")
    columns = run_command("experiment", "v1", *options)["columns"]
    return {c["name"]: (c["train"], c["validation"], c["test"]) for c in columns}


def test_experiment_creates_run_per_solver_type_and_seed(api_client, release):
    solvers = [{"solver": "random"}, {"solver": "longest"}]
    body = {"release": "v1", "design": "baselines", "solvers": solvers, "seeds": [0, 1]}
    experiment_id = post_json(api_client, "/api/experiments/", body).json()["id"]
    run_queued_jobs()
    experiment = api_client.get(f"/api/experiments/{experiment_id}/").json()
    columns, rows = experiment["table"].values()
    assert (experiment["state"], Run.objects.count()) == ("done", 2 * 4 * 2)
    test_sizes = [(column["name"], column["test"]) for column in columns]
    assert test_sizes == [("character", 10), ("number", 4), ("teaser", 6), ("all", 20)]
    cell = rows[0]["cells"][3]
    runs = Run.objects.filter(pk__in=cell["jobs"])
    assert cell["accuracy"] == fmean(run.metrics["accuracy"] for run in runs)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (("--size", "9"), "Invalid count 9 for size"),
        (("--test-size", "0"), "Invalid count 0 for test_size"),
        ([f"--seed={seed}" for seed in range(11)], "Invalid count 11 for seeds"),
        (("--type", "teaser"), "at least two types; got only teaser"),
    ],
)
def test_experiment_rejects_invalid_arguments(release, arguments, expected_error):
    with pytest.raises(CommandError, match=expected_error):
        run_experiment("transfer", *arguments)
    assert not Experiment.objects.exists()


def test_baselines_design_applies_and_reports_training_limit(release):
    sizes = run_experiment("baselines", "--size", "40", solver="frequency")
    assert [size[:2] for size in sizes.values()] == [(40, 8), (32, 4), (40, 6), (40, 8)]
    assert [run.facts["train"] for run in Run.objects.order_by("id")] == [40, 32, 40, 40]


def test_transfer_design_trains_on_other_types_and_reports_sizes(api_client, release):
    assert list(run_experiment("transfer").items()) == [
        ("character", (90, 10, 100)),
        ("number", (144, 16, 40)),
        ("teaser", (126, 14, 60)),
    ]
    for run in Run.objects.all():
        assert not run.release.items.filter(type__in=run.types).exclude(split="test").exists()
    assert api_client.get("/api/releases/").json()["count"] == 1


def test_derived_releases_do_not_change_later_splits(release):
    run_experiment("transfer", "--size", "20", "--test-size", "10")
    later_items = make_release("v2", include_unwritten=True).items
    expected = dict(release.items.values_list("uid", "split"))
    assert dict(later_items.values_list("uid", "split")) == expected


def test_distractors_design_samples_fifth_distractor(db):
    import_rows(generate_rows(100, "teaser", distractors=FISH_OPTIONS))
    make_release(mode="keep")  # Balanced mode would replace distractors that all riddles share.
    assert set(run_experiment("distractors").values()) == {(72, 8, 20)}
    derived_releases = Release.objects.exclude(derived_from=None).order_by("choices")
    assert [derived.choices for derived in derived_releases] == [2, 3, 4, 5, 6]
    origins = {tuple(sorted(item.origins)) for item in derived_releases[4].items.all()}
    assert origins == {("answer", *["imported"] * 4, "local")}
