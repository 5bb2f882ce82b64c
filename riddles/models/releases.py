"""Releases and their items."""

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from riddles.models.riddles import Collection, Riddle, RiddleType, Split
from riddles.text.normalization import compute_digest
from riddles.validators import MAX_NAME_LENGTH, validate_name
from riddlesmith.exceptions import ApplicationError, ConflictError


class ExclusionReason(models.TextChoices):
    """The reason why an active riddle is not an item of a release."""

    FLAGGED = "flagged", _("It has an open blocking flag.")
    DUPLICATE = "duplicate", _("An edit made it a duplicate of another riddle.")
    MALFORMED = "malformed", _("One of its imported choices is empty or repeated.")
    REJECTED_CHOICE = "rejected_choice", _("A reviewer rejected one of its imported choices.")
    SPLIT_CONFLICT = "split_conflict", _("Its near-duplicates are in different splits.")
    TOO_FEW_ANSWERS = "too_few_answers", _("Too few other answers fit its type and hint.")
    NEEDS_DISTRACTORS = "needs_distractors", _("It needs written distractors.")
    FAULTY_DISTRACTOR = "faulty_distractor", _("One of its distractors fails a blocking check.")
    SHARED_QUESTION = "shared_question", _("Many riddles with other answers share its question.")
    REWORDED = "reworded", _("It is held out, and a rewording of it is in training or test.")
    FREQUENT_ANSWER = "frequent_answer", _("Its answer is too frequent in its held-out split.")
    BLIND_LEAK = "blind_leak", _("It is held out, and its choices alone reveal the answer.")
    IMPORTED_LATER = "imported_later", _("It was imported after the draft's last update.")


class Release(models.Model):
    """A versioned set of multiple-choice items: a draft until it is frozen, then immutable."""

    class State(models.TextChoices):
        NEW = "new", _("Not built yet")
        DRAFT = "draft", _("Draft")
        FROZEN = "frozen", _("Frozen")

    class Mode(models.TextChoices):
        BALANCED = "balanced", _("Balanced: the options alone do not reveal the answer")
        HARD = "hard", _("Hard: balanced, and robust to overlap with the question")
        KEEP = "keep", _("Keep: the imported choices, unchanged")

    collection = models.ForeignKey(Collection, models.PROTECT, related_name="releases")
    name = models.CharField(_("Name"), max_length=MAX_NAME_LENGTH)
    state = models.CharField(max_length=10, choices=State, default=State.NEW)
    mode = models.CharField(_("Distractors"), max_length=10, choices=Mode, default=Mode.BALANCED)
    type_modes = models.JSONField(default=dict)  # the types whose mode is not `mode`
    include_unwritten = models.BooleanField(default=False)  # sample for teasers without distractors
    resplit = models.BooleanField(default=False)  # ignore the splits of earlier releases
    choices = models.IntegerField(_("Choices per item"), default=5)  # the answer included
    seed = models.BigIntegerField(_("Seed"), default=0)
    # Set for an experiment's resampling of a release, which is unlisted and binds no split.
    derived_from = models.ForeignKey("self", models.CASCADE, null=True, related_name="derived")
    revision = models.IntegerField(default=0)  # incremented whenever an item changes
    drawn_from = models.JSONField(default=dict)  # the collection's state at the last build
    hash = models.CharField(max_length=64, blank=True)
    counts = models.JSONField(default=dict)  # items by type, then by split
    selection = models.JSONField(default=dict)  # by type: how its held-out items were selected
    swapped = models.IntegerField(default=0)  # items in which version 0.2 replaced a distractor
    shortfalls = models.JSONField(default=list)  # serialized `sampling.pools.Shortfall` records
    left_out = models.JSONField(default=list)  # a record for each excluded riddle
    licence = models.CharField(_("Licence"), max_length=200, blank=True)  # for the data card
    credit = models.BooleanField(default=False)  # whether exports name annotators and source URLs
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(default=timezone.now)
    frozen_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("release")
        verbose_name_plural = _("releases")
        constraints = [models.UniqueConstraint(fields=["collection", "name"], name="release_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        """Return the URL of the release's detail page."""
        return reverse("riddles:release-detail", args=[self.pk])

    @property
    def is_frozen(self) -> bool:
        """Whether the release is final, so that its items can no longer change."""
        return self.state == self.State.FROZEN

    @property
    def size(self) -> int:
        """The number of items."""
        return sum(sum(by_split.values()) for by_split in self.counts.values())

    @property
    def mode_summary(self) -> str:
        """The release's methods of choosing distractors, as a `--distractors` argument string.

        The default `Mode` precedes the overrides by riddle type: `balanced,number=keep`.
        """
        return ",".join([self.mode, *map("=".join, sorted(self.type_modes.items()))])

    @property
    def modes_by_type(self) -> dict[str, str]:
        """The method of choosing distractors (a `Mode`) for each riddle type in the release."""
        return {riddle_type: self.get_type_mode(riddle_type) for riddle_type in self.counts}

    @property
    def has_keep_mode(self) -> bool:
        """Whether the release uses the imported choices unchanged for at least one riddle type."""
        return self.Mode.KEEP in (self.mode, *self.type_modes.values())

    def get_type_mode(self, riddle_type: str) -> str:
        """Return the method of choosing distractors (a `Mode`) that applies to a riddle type."""
        return str(self.type_modes.get(riddle_type, self.mode))

    def keeps_given_choices(self, riddle: Riddle) -> bool:
        """Return whether `riddle` is released with exactly its imported choices, in their order."""
        return self.get_type_mode(riddle.type) == self.Mode.KEEP and bool(riddle.given)

    @classmethod
    def query_listed(cls) -> models.QuerySet[Release]:
        """Return all releases except the resampled copies that experiments create."""
        return cls.objects.filter(derived_from=None)

    @classmethod
    def get_by_name(cls, name: str, collection: str | None = None) -> Release:
        """Return the release with a name, or raise ApplicationError.

        Without `collection`, a name that several collections use is looked up in `main`.
        """
        releases = cls.query_listed().filter(name=validate_name(name))
        collection_name = collection or Collection.DEFAULT_NAME
        if collection or releases.count() > 1:
            releases = releases.filter(collection=Collection.get_by_name(collection_name))
        if not (release := releases.first()):
            message = gettext("There is no release named %(name)s in collection %(collection)s.")
            raise ApplicationError(message % {"name": name, "collection": collection_name})
        return release

    @classmethod
    def get_frozen_by_name(cls, name: str, collection: str | None = None) -> Release:
        """Return the release with a name; raise ApplicationError if it is missing or a draft."""
        (release := cls.get_by_name(name, collection)).require_frozen()
        return release

    def require_frozen(self) -> None:
        """Raise ApplicationError if the release is still a draft."""
        if not self.is_frozen:
            message = gettext("%(name)s is still a draft. Freeze it first.")
            raise ApplicationError(message % {"name": self})

    def require_not_frozen(self) -> None:
        """Raise `ConflictError` if the stored row is frozen, whatever this instance has loaded."""
        if Release.objects.filter(pk=self.pk, state=self.State.FROZEN).exists():
            raise ConflictError(gettext("A frozen release cannot be changed."))


class Item(models.Model):
    """A riddle with its choices in one release. The text is a copy, unaffected by later edits."""

    release = models.ForeignKey(Release, models.CASCADE, related_name="items", db_index=False)
    riddle = models.ForeignKey(Riddle, models.PROTECT, related_name="items")
    uid = models.CharField(max_length=100)
    split = models.CharField(max_length=10, choices=Split)
    type = models.CharField(max_length=10, choices=RiddleType)
    question = models.TextField()
    hint = models.TextField(blank=True)
    choices = models.JSONField()
    label = models.IntegerField()
    origins = models.JSONField()
    explanation = models.TextField(blank=True)
    answer = models.TextField()
    accepted = models.JSONField(default=list)
    machine_made = models.JSONField(default=list)  # those of its texts that a model generated
    swapped = models.JSONField(default=list)  # set by version 0.2: [written, replacement] pairs

    pool = models.TextField(blank=True)  # sampled options are swapped only within it
    avoid = models.JSONField(default=list)  # answer keys that must not be swapped in
    fingerprint = models.CharField(max_length=16)  # of the displayed text, ignoring choice order
    checks = models.IntegerField(default=0)  # the number of checks of this fingerprint

    DERIVED_FIELDS = ("fingerprint",)
    AS_GIVEN = "as given"  # the `pool` of an item that keeps its imported choices

    class Meta:
        constraints = [models.UniqueConstraint(fields=["release", "riddle"], name="item_once")]
        indexes = [
            models.Index(fields=["release", "id"]),
            models.Index(fields=["release", "checks"]),
            models.Index(fields=["release", "split", "id"]),
            models.Index(fields=["release", "split", "type"]),
            models.Index(
                fields=["release", "id"], condition=~models.Q(swapped=[]), name="item_swapped"
            ),
        ]

    def update_derived_fields(self) -> None:
        """Recompute the hash of the item's displayed text, which ignores the order of choices."""
        answer = self.choices[self.label]
        self.fingerprint = compute_digest(self.question, self.hint, answer, *sorted(self.choices))

    @property
    def options(self) -> list[tuple[str, str]]:
        """Each choice's text with its provenance: answer, written, sampled or imported."""
        return list(zip(self.choices, self.origins, strict=True))
