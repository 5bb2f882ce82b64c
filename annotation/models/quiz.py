"""Human-baseline studies and their quiz sessions."""

import secrets

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evaluation.models import Panel, Run
from riddles.models import Item


def generate_secret() -> str:
    """Generate the random token that identifies a participant in their quiz URL."""
    return secrets.token_urlsafe(16)


class Study(Panel):
    """A sample of test items that every participant answers."""

    class Mix(models.TextChoices):
        RANDOM = "random", _("Random sample, as in the paper")
        EQUAL = "equal", _("Balanced by type")
        CUSTOM = "custom", _("Custom count per type")

    design = models.JSONField()  # the fields of StudyDesign
    practice = models.JSONField(default=list)  # ids of items that are not scored
    kept_out = models.IntegerField(default=0)  # test items excluded because a member saw them
    fonts = models.TextField(blank=True)  # stylesheet that embeds the rare characters
    unshowable = models.TextField(blank=True)  # rare characters that no installed font covers
    links_made = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    def get_absolute_url(self) -> str:
        """Return the URL of the page that shows this human quiz study's details."""
        return reverse("annotation:study-detail", args=[self.pk])

    @property
    def step_count(self) -> int:
        """The number of riddles that each participant answers, including practice items."""
        return len(self.practice) + len(self.items)


class Sitting(models.Model):
    """A quiz session: one participant's link and progress."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="sittings")
    number = models.IntegerField()
    member = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    # Not hashed, because the lead must be able to display the link again. None if revoked.
    secret = models.CharField(
        max_length=40, null=True, blank=True, unique=True, default=generate_secret
    )
    shuffle = models.CharField(max_length=40, default=generate_secret)  # seed of all orderings
    consented_at = models.DateTimeField(null=True)
    native = models.BooleanField(null=True)
    step = models.IntegerField(default=0)  # index of the current item, including practice items
    active_at = models.DateTimeField(null=True)  # start of the current step's response timer
    paused_at = models.DateTimeField(null=True)  # when the report page paused that timer
    counts = models.BooleanField(null=True)  # the lead's decision to include or exclude it
    was_signed_in = models.BooleanField(default=False)  # to any account, while answering
    reports = models.JSONField(default=dict)  # item id -> indices of the options reported correct
    run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"P{self.number}"

    def get_absolute_url(self) -> str:
        """Return the URL path of the participant's quiz, which contains their secret token."""
        return reverse("annotation:quiz", args=[self.secret])

    @property
    def is_finished(self) -> bool:
        """Whether the participant has answered every riddle of the quiz."""
        return self.step >= self.study.step_count

    @property
    def has_answer_access(self) -> bool:
        """Whether the participant has an account, with which they can look up the answers."""
        return self.was_signed_in or self.member_id is not None


class Answer(models.Model):
    sitting = models.ForeignKey(Sitting, models.CASCADE, related_name="answers", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="+")
    choice = models.IntegerField()  # index into Item.choices, not the displayed order
    seconds = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sitting", "item"], name="answer_once")]

    @property
    def is_correct(self) -> bool:
        """Whether the quiz participant selected the item's correct option."""
        return self.choice == self.item.label
