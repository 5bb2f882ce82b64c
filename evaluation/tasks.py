"""Job handlers. Their parameter names are stored in `Job.arguments`."""

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from evaluation.models import Experiment, Run
from evaluation.services.audits import check_tokenizer, get_or_compute_audit
from evaluation.services.distractor_flags import sync_distractor_flags
from evaluation.services.experiments import schedule_experiment
from evaluation.services.glyph import train_glyph_model
from evaluation.services.label_errors import flag_label_errors
from evaluation.services.reproduction import record_throughput, schedule_reproduction
from evaluation.services.runs import execute_run
from riddles.models import Collection, Release
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.registry import register_job
from riddlesmith.progress import ProgressCallback


@register_job("evaluate", gettext_noop("Evaluate"))
def evaluate_solver(progress: ProgressCallback, run: int) -> str:
    """Train and score the solver of an evaluation run, and return the run's URL."""
    execute_run(Run.objects.get(pk=run), progress)
    return reverse("evaluation:run-detail", args=[run])


@register_job("experiment", gettext_noop("Schedule an experiment"))
def start_experiment(progress: ProgressCallback, experiment: int) -> str:
    """Enqueue a job for each model evaluation in an experiment; return the experiment's URL."""
    instance = Experiment.objects.get(pk=experiment)
    with lock_collection(instance.release.collection_id, progress):
        schedule_experiment(instance, progress)
    return reverse("evaluation:experiment-detail", args=[experiment])


@register_job("train_glyph", gettext_noop("Train glyph"))
def train_glyph(progress: ProgressCallback, collection: int) -> str:
    """Train a collection's character-riddle solver, and return the solving page's URL."""
    train_glyph_model(Collection.objects.get(pk=collection), progress)
    return reverse("evaluation:glyph-solve", query={"collection": collection})


@register_job("analyse_items", gettext_noop("Analyse distractors"))
def analyze_items(progress: ProgressCallback, release: int) -> str:
    """Flag the distractors that no solver selects or that strong solvers prefer.

    `release` is a release id. Return the URL of the page that lists the flags.
    """
    instance = Release.objects.get(pk=release)
    with lock_collection(instance.collection_id, progress):
        sync_distractor_flags(instance, progress)
    return reverse("annotation:flag-list", query={"collection": instance.collection_id})


@register_job("pace", gettext_noop("Measure training speed"))
def measure_throughput(progress: ProgressCallback) -> str:
    """Measure and store this worker's training speed; return the paper reproduction page's URL."""
    record_throughput(progress)
    return reverse("evaluation:reproduction")


@register_job("reproduce", gettext_noop("Reproduce the paper"))
def reproduce_paper(progress: ProgressCallback, release: int, quick: bool, baselines: bool) -> str:
    """Build a release, enqueue the benchmark paper's experiments, and return its report's URL."""
    if not (draft := Release.objects.filter(pk=release).first()):
        raise ApplicationError(_("The draft was discarded."))
    schedule_reproduction(draft, quick, baselines, progress)
    return reverse("evaluation:report-detail", args=[release])


@register_job("audit", gettext_noop("Audit"))
def audit_release(progress: ProgressCallback, release: int) -> str:
    """Test whether a release's answers can be guessed without solving; return the results URL."""
    if instance := Release.objects.filter(pk=release).first():  # A draft may have been discarded.
        get_or_compute_audit(instance, progress)
    return reverse("evaluation:audit-detail", args=[release])


@register_job("check_tokenizer", gettext_noop("Check the tokenizer"))
def download_and_check_tokenizer(progress: ProgressCallback, release: int) -> str:
    """Download the tokenizer, find options that it cannot distinguish, and return the URL."""
    if instance := Release.objects.filter(pk=release).first():
        check_tokenizer(instance, progress, download=True)
    return reverse("evaluation:audit-detail", args=[release])


@register_job("cross_check", gettext_noop("Cross-check labels"))
def check_labels(progress: ProgressCallback, collection: int) -> str:
    """Flag a collection's probably mislabelled riddles, and return the flag list's URL."""
    flag_label_errors(Collection.objects.get(pk=collection), progress)
    return reverse("annotation:flag-list", query={"collection": collection})
