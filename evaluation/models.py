from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from riddles.models import Collection, Item, Release
from riddlesmith.jobs.models import Job


class ModelSource(models.Model):
    """A model directory or endpoint that the lead registered. Requests refer to it by name."""

    name = models.SlugField(_("Name"), max_length=60, unique=True)
    folder = models.TextField(blank=True)
    url = models.TextField(blank=True)
    model = models.TextField(blank=True)
    api_key = models.TextField(blank=True)


class Experiment(models.Model):
    """A set of runs, one for each solver, column and seed of a results table."""

    class Design(models.TextChoices):
        BASELINES = "baselines", _("Solvers by type (the paper's table 3)")
        TRANSFER = "transfer", _("Transfer across types (table 4)")
        DISTRACTORS = "distractors", _("One to five distractors (table 5)")

    # The paper's sizes, in riddles.
    DEFAULT_SIZES, DEFAULT_TEST_SIZE = {Design.TRANSFER: 1500, Design.DISTRACTORS: 1300}, 300
    NOTES = {
        Design.BASELINES: _("Each column is trained and tested on its own types."),
        Design.TRANSFER: _("Each column is tested on its type and trained on the others."),
        Design.DISTRACTORS: _(
            "Each column has that many distractors an item, on the same riddles."
        ),
    }

    release = models.ForeignKey(Release, models.CASCADE, related_name="experiments")
    design = models.CharField(max_length=20, choices=Design)
    request = models.JSONField()  # the requested solvers, seeds, types and sizes
    job = models.OneToOneField(Job, models.PROTECT, null=True)  # schedules the runs

    def get_absolute_url(self) -> str:
        """Return the URL of the experiment's detail page."""
        return reverse("evaluation:experiment-detail", args=[self.pk])

    @property
    def note(self) -> str:
        """The translated sentence that says what data each results table column uses."""
        return str(self.NOTES[self.Design(self.design)])

    def list_jobs(self) -> list[Job]:
        """Return the job that schedules the experiment, followed by the jobs of its runs."""
        assert self.job is not None
        return [self.job, *Job.objects.filter(run__experiment=self).order_by("id")]

    def get_state(self) -> str:
        """Combine the states of the experiment's jobs into one `Job.State`."""
        states = {job.state for job in self.list_jobs()}
        if states == {Job.State.QUEUED}:
            return Job.State.QUEUED
        if states.intersection(Job.UNFINISHED_STATES):
            return Job.State.RUNNING
        priority = (Job.State.FAILED, Job.State.CANCELLED, Job.State.DONE)
        return next(state for state in priority if state in states)

    def list_errors(self) -> list[str]:
        """Return the distinct job errors, and a message for each queue that has no worker."""
        jobs = self.list_jobs()
        job_by_queue = {job.queue: job for job in jobs if job.state == Job.State.QUEUED}
        notices = [job.no_worker_message for job in job_by_queue.values() if job.has_no_worker]
        return list(dict.fromkeys([job.error for job in jobs if job.error] + notices))


class Panel(models.Model):
    """The part of a study that reports need: the test items that its participants answer."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="panels")
    name = models.CharField(_("Name"), max_length=60)
    items = models.JSONField(default=list)  # item ids
    hidden_from = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    is_closed = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name


class Run(models.Model):
    """An evaluation of one solver or one person on a frozen release."""

    UPLOADED, PERSON = "uploaded", "person"  # `solver` of uploads and of quiz sessions
    UNPARSED, NOT_ASKED = "-", "."  # characters in `picks`

    release = models.ForeignKey(Release, models.PROTECT, related_name="runs")
    job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="run")
    solver = models.CharField(max_length=60)
    model = models.TextField(blank=True)
    from_folder = models.BooleanField(default=False)  # `model` is a path; only commands set it
    settings = models.JSONField(default=dict)
    seed = models.BigIntegerField(default=0)
    types = models.JSONField()  # the riddle types that are scored
    train_types = models.JSONField(default=list)
    train_limit = models.IntegerField(null=True)  # the maximum number of training riddles
    open = models.BooleanField(default=False)  # whether it also ranks all answers
    experiment = models.ForeignKey(Experiment, models.PROTECT, null=True, related_name="runs")
    cell = models.JSONField(default=list)  # its row and column in the experiment's table
    facts = models.JSONField(default=dict)  # metadata: revision, device, versions, sizes
    curve = models.JSONField(default=list)
    metrics = models.JSONField(null=True)
    panel = models.ForeignKey(Panel, models.CASCADE, null=True, related_name="runs")
    counted = models.BooleanField(default=True)  # False for an excluded quiz session
    # One character for each test item, in id order: the choice index, UNPARSED or NOT_ASKED.
    picks = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.solver} {self.model}".strip()

    def get_absolute_url(self) -> str:
        """Return the URL of the evaluation run's detail page."""
        return reverse("evaluation:run-detail", args=[self.pk])

    @classmethod
    def get_solver_runs(cls) -> models.QuerySet[Run]:
        """Return all runs except human quiz sessions, which only studies and reports show."""
        return cls.objects.filter(panel=None).defer("picks")


class Prediction(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="predictions", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="predictions")
    choice = models.IntegerField(null=True)  # null if the reply was unparsed
    correct = models.BooleanField()
    tied = models.BooleanField(default=False)
    scores = models.JSONField(default=list)
    reasoning = models.TextField(blank=True)
    ranked = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "item"], name="prediction_once")]
        indexes = [models.Index(fields=["run", "id"])]

    @property
    def text(self) -> str | None:
        """The text of the selected choice, or None if the solver's reply was unparsed."""
        return None if self.choice is None else self.item.choices[self.choice]


class Saved(models.Model):
    """State from which an unfinished run resumes: a checkpoint, or a cached endpoint reply."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="saved", db_index=False)
    name = models.CharField(max_length=200)
    content = models.BinaryField()
    file = models.TextField(blank=True)  # a storage path, used instead of `content` if large

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="saved_once")]


class TrainedGlyph(models.Model):
    """A collection's serialized glyph solver, for solving single riddles."""

    collection = models.OneToOneField(Collection, models.CASCADE, related_name="+")
    riddles = models.IntegerField()  # the number of training riddles
    trained_at = models.DateTimeField(default=timezone.now)
    candidates = models.JSONField()
    content = models.BinaryField()


class Description(models.Model):
    """The cached descriptive statistics of a frozen release."""

    release = models.OneToOneField(Release, models.CASCADE, related_name="+")
    facts = models.JSONField()


class Audit(models.Model):
    release = models.OneToOneField(Release, models.CASCADE, related_name="+")
    revision = models.IntegerField()  # of the release, since a draft's items may change
    findings = models.JSONField()
    # Little-endian float32 of shape (2, test_item_count), in item id order: the credit of each
    # type's best question-reading probe, then that of its best blind probe.
    test_credits = models.BinaryField(null=True)


class Pace(models.Model):
    """A worker's encoder training throughput, or the error that prevented measuring it."""

    seconds = models.JSONField(default=dict)
    problem = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)


class RequestKey(models.Model):
    """An idempotency key, with its request's digest and the id of the object that it created."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    key = models.CharField(max_length=200)
    digest = models.CharField(max_length=16)
    made = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="request_once")]
