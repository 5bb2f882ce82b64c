"""Flags, the offensive terms that raise them, and the history of changes to riddles."""

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from riddles.checks import CHECKS
from riddles.text.offensive import TermMatcher
from riddles.validators import MAX_TERM_LENGTH


class Flag(models.Model):
    """A suspected defect of a riddle, raised by a user or a check, for a reviewer to resolve."""

    class Kind(models.TextChoices):
        OVERLAP = "overlap", _("Overlapping options")
        SECOND_ANSWER = "second_answer", _("Second correct answer")
        DUPLICATE = "duplicate", _("Duplicate riddle")
        WRONG_ANSWER = "wrong_answer", _("Wrong answer")
        WRONG_TYPE = "wrong_type", _("Wrong type")
        GARBLED = "garbled", _("Garbled or typo")
        UNSUITABLE = "unsuitable", _("Unsuitable")
        WEAK = "weak", _("Weak distractor")

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        SETTLED = "settled", _("Resolved")
        DISMISSED = "dismissed", _("Dismissed")
        WITHDRAWN = "withdrawn", _("Withdrawn")

    riddle = models.ForeignKey("Riddle", models.CASCADE, related_name="flags")
    kind = models.CharField(max_length=20, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    blocking = models.BooleanField()  # excludes the riddle from releases while the flag is open
    severity = models.IntegerField()
    option = models.TextField(blank=True)
    other = models.ForeignKey("Riddle", models.SET_NULL, null=True, related_name="+")
    raised_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    raised_at = models.DateTimeField(default=timezone.now)
    check_id = models.CharField(max_length=40, blank=True)
    reason = models.TextField(blank=True)  # a user's note, or a check's untranslated message
    values = models.JSONField(default=dict)  # for the placeholders in `reason`
    # The deduplication key: a defect is flagged once, so a dismissed flag stays dismissed.
    evidence = models.CharField(max_length=16)

    class Meta:
        verbose_name = _("flag")
        constraints = [models.UniqueConstraint(fields=["riddle", "evidence"], name="flag_once")]
        indexes = [models.Index(fields=["state", "-severity", "id"])]

    def get_absolute_url(self) -> str:
        """Return the URL of the review flag's detail page."""
        return reverse("annotation:flag-detail", args=[self.pk])

    @property
    def message(self) -> str:
        """The flag's reason for display: an automatic check's translated text or a user's note."""
        reason = CHECKS[self.check_id].reason if self.check_id in CHECKS else self.reason
        return gettext(reason) % self.values if self.check_id else reason


class OffensiveTerm(models.Model):
    """A term that a lead added to the built-in list. It applies to every collection."""

    text = models.CharField(max_length=MAX_TERM_LENGTH, unique=True)  # normalized

    def __str__(self) -> str:
        return self.text

    @classmethod
    def list_texts(cls) -> list[str]:
        """Return the sorted offensive terms that users have added to the built-in list."""
        return sorted(cls.objects.values_list("text", flat=True))

    @classmethod
    def build_matcher(cls) -> TermMatcher:
        """Return an object that finds the built-in and user-added offensive terms in a text."""
        return TermMatcher(cls.list_texts())


class Change(models.Model):
    """One undoable action on a riddle, with the old and new values of each row that it edited."""

    class Action(models.TextChoices):
        WRITE = "write", _("Wrote distractors")
        EDIT = "edit", _("Edited")
        FLAG = "flag", _("Raised a flag")
        REPLACE = "replace", _("Replaced an option")
        ACCEPT = "accept", _("Accepted another answer")
        MERGE = "merge", _("Merged duplicates")
        RETYPE = "retype", _("Changed the type")
        DROP = "drop", _("Dropped")
        RESTORE = "restore", _("Restored")
        DISMISS = "dismiss", _("Dismissed a flag")
        APPROVE = "approve", _("Approved distractors")
        SEND_BACK = "send_back", _("Returned a submission")
        IMPORT = "import", _("Filled in from a duplicate row")
        ACCEPT_DRAFT = "draft", _("Accepted a candidate")
        UNDO = "undo", _("Undid a change")

    riddle = models.ForeignKey("Riddle", models.CASCADE, related_name="changes")
    other = models.ForeignKey("Riddle", models.SET_NULL, null=True, related_name="+")
    action = models.CharField(max_length=12, choices=Action)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    at = models.DateTimeField(default=timezone.now)
    edits = models.JSONField(default=list)  # objects with the keys model, id, before, after
    undone = models.BooleanField(default=False)
