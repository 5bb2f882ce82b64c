from functools import cached_property

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from riddles.models import Item, Release, Riddle


class Queue(models.TextChoices):
    WRITE = "write", _("Writing")
    CHECK = "check", _("Checking")
    FLAGS = "flags", _("Flags")
    SETS = "sets", _("Written sets")


class Lease(models.Model):
    """Within a queue, a riddle is one person's until `until`."""

    queue = models.CharField(max_length=10, choices=Queue)
    riddle = models.ForeignKey(Riddle, models.CASCADE, related_name="+", db_index=False)
    holder = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False)
    until = models.DateTimeField()
    target = models.BigIntegerField()  # the riddle, item, flag or submission handed out
    extra = models.JSONField(default=dict)  # a planted fault, or a set that was sent back

    class Meta:
        constraints = [models.UniqueConstraint(fields=["queue", "riddle"], name="lease_once")]


class Skip(models.Model):
    class Reason(models.TextChoices):
        UNCLEAR = "unclear", _("I do not understand the riddle")
        STUCK = "stuck", _("I understand it, but I am stuck")
        SEEN = "seen", _("Someone else should do this one")
        OTHER = "other", _("Another reason")

    queue = models.CharField(max_length=10, choices=Queue)
    riddle = models.ForeignKey(Riddle, models.CASCADE, related_name="+")
    member = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    reason = models.CharField(max_length=10, choices=Reason)
    note = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)
    in_force = models.BooleanField(default=True)  # until they ask for their skipped riddles again


class Submission(models.Model):
    """A set of distractors as its author sent it, and what a reviewer made of it."""

    class State(models.TextChoices):
        PENDING = "pending", _("Not reviewed yet")
        APPROVED = "approved", _("Approved")
        RETURNED = "returned", _("Sent back")
        REPLACED = "replaced", _("Changed since")
        WITHDRAWN = "withdrawn", _("Withdrawn")

    ACTIVE_STATES = (State.PENDING, State.APPROVED)

    riddle = models.ForeignKey(Riddle, models.CASCADE, related_name="submissions")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="submissions")
    token = models.CharField(max_length=64)  # the form's own, so that sending it twice is harmless
    texts = models.JSONField()
    seconds = models.FloatField()
    doubt = models.IntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    comment = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = _("written set")


class Aid(models.Model):
    """What a worker looked up ahead of time, so that the editor needs no dictionary."""

    riddle = models.OneToOneField(Riddle, models.CASCADE, primary_key=True, related_name="aid")
    identity = models.CharField(max_length=16)  # of the riddle as it then was
    suggestions = models.JSONField(default=list)  # each: text, kind
    synonyms = models.JSONField(default=list)
    near_answers = models.JSONField(default=list)
    neighbours = models.JSONField(default=list)  # by embedding


class CheckPlan(models.Model):
    release = models.OneToOneField(Release, models.CASCADE, related_name="check_plan")
    checks = models.IntegerField()  # how many people look at each queued item
    attention = models.FloatField()  # the share of items shown that have a planted fault

    @cached_property
    def queued(self) -> int:
        return self.tasks.count()

    @cached_property
    def done(self) -> int:
        enough = Item.objects.filter(release=self.release_id, checks__gte=self.checks)
        return enough.filter(models.Exists(self.tasks.filter(item=models.OuterRef("pk")))).count()


class CheckTask(models.Model):
    plan = models.ForeignKey(CheckPlan, models.CASCADE, related_name="tasks", db_index=False)
    item = models.OneToOneField(Item, models.CASCADE, related_name="check_task")
    rank = models.IntegerField()  # most doubtful first
    synonyms = models.JSONField(default=list)

    class Meta:
        indexes = [models.Index(fields=["plan", "rank"])]


class Verdict(models.Model):
    """One person's look at one item's options."""

    riddle = models.ForeignKey(Riddle, models.CASCADE, related_name="verdicts", db_index=False)
    checker = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="verdicts")
    fingerprint = models.CharField(max_length=16)
    marked = models.JSONField(default=list)  # the options that they found fault with
    planted = models.TextField(blank=True)  # in an attention check, the faulty option
    seconds = models.FloatField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["riddle", "checker", "fingerprint"], name="verdict_once"
            )
        ]
