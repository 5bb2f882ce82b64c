from typing import Any, NotRequired, TypedDict

from django.db import models
from django.db.models.lookups import Exact
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from riddles import splits
from riddles.checks import CheckSubject
from riddles.text import distractor_kinds, normalization, riddle_types
from riddles.text.normalization import compute_digest, get_answer_key, get_question_key
from riddles.validators import MAX_NAME_LENGTH, validate_name
from riddlesmith.exceptions import ApplicationError

ORIGIN_GLOBAL = "global"  # a distractor that was written for the riddle
ORIGIN_LOCAL = "local"  # a distractor that was sampled from other riddles' answers
ORIGIN_IMPORTED = "imported"
ORIGIN_ANSWER = "answer"
REQUIRED_DISTRACTOR_COUNT = 4
# Published data sets sample these types' options from other answers, without balancing them.
RESAMPLED_TYPES = (riddle_types.CHARACTER, riddle_types.NUMBER)


class RiddleType(models.TextChoices):
    TEASER = riddle_types.TEASER, _("Brain teaser")
    NUMBER = riddle_types.NUMBER, _("Number riddle")
    CHARACTER = riddle_types.CHARACTER, _("Character riddle")
    OTHER = riddle_types.OTHER, _("Other riddle")


class Split(models.TextChoices):
    TRAIN = splits.TRAIN, _("Train")
    VALIDATION = splits.VALIDATION, _("Validation")
    TEST = splits.TEST, _("Test")


class DistractorKind(models.TextChoices):
    REPLACE = distractor_kinds.REPLACE, _("Word replaced")
    ADD = distractor_kinds.ADD, _("Word added")
    DROP = distractor_kinds.DROP, _("Word dropped")
    ASSOCIATION = distractor_kinds.ASSOCIATION, _("Association")
    SPECIES = distractor_kinds.SPECIES, _("Species swap")
    COUNTER = distractor_kinds.COUNTER, _("Counter-commonsense")


class Distractor(TypedDict):
    text: str
    origin: str
    author: NotRequired[str]
    kind: NotRequired[str]
    suggested: NotRequired[bool]
    seconds: NotRequired[float]


def get_default_queued_types() -> list[str]:
    """Return the riddle types that annotators write distractors for in a new collection.

    Migration 0001 imports this function.
    """
    return [riddle_types.TEASER]


class Collection(models.Model):
    DEFAULT_NAME = "main"
    STARTER_NAME = "starter"

    name = models.CharField(max_length=MAX_NAME_LENGTH, unique=True)
    queued_types = models.JSONField(default=get_default_queued_types)  # in the writing queue

    def __str__(self) -> str:
        return self.name

    @classmethod
    def get_by_name(cls, name: str) -> Collection:
        """Return the named collection or raise; create the default one if none exists yet."""
        if collection := cls.objects.filter(name=validate_name(name)).first():
            return collection
        if name == cls.DEFAULT_NAME and not cls.objects.exists():
            return cls.objects.get_or_create(name=name)[0]
        raise ApplicationError(gettext("There is no collection named %(name)s.") % {"name": name})

    def require_riddles(self) -> None:
        """Raise ApplicationError unless the collection has an active riddle."""
        if not self.riddles.filter(state=Riddle.State.ACTIVE).exists():
            message = gettext("Collection %(name)s has no riddles. Import some first.")
            raise ApplicationError(message % {"name": self})

    def build_riddle_filter(self, **conditions: Any) -> Exact[Any]:
        """Return a filter for rows whose `riddle` is in this collection and meets `conditions`.

        It is a subquery because, given a join, SQLite and PostgreSQL may scan all riddles.
        """
        riddle = Riddle.objects.filter(pk=models.OuterRef("riddle"), **conditions)
        return Exact(models.Subquery(riddle.values("collection")), self.pk)

    def acquire_lock(self) -> None:
        """Block other imports, builds and edits of this collection until the transaction ends."""
        Collection.objects.select_for_update(no_key=True).get(pk=self.pk)


class Riddle(models.Model):
    class State(models.TextChoices):
        ACTIVE = "active", _("Active")
        DROPPED = "dropped", _("Dropped")
        MERGED = "merged", _("Merged into another")
        UNDONE = "undone", _("Its import was undone")

    collection = models.ForeignKey(Collection, models.PROTECT, related_name="riddles")
    state = models.CharField(max_length=10, choices=State, default=State.ACTIVE)
    type = models.CharField(_("Type"), max_length=10, choices=RiddleType)
    held = models.BooleanField(default=False)  # blocked from releases by an open flag
    version = models.IntegerField(default=1)

    # Set by update_derived_fields().
    lacking = models.BooleanField(default=True)  # needs distractors
    search_text = models.TextField()
    identity = models.CharField(max_length=16)
    question_digest = models.CharField(max_length=16)

    uid = models.CharField(max_length=100)  # the immutable id in exports
    question = models.TextField(_("Question"))
    hint = models.TextField(_("Hint"), blank=True)
    answer = models.TextField(_("Answer"))
    accepted = models.JSONField(default=list)  # alternative answers
    explanation = models.TextField(_("Explanation"), blank=True)
    distractors = models.JSONField(default=list)
    rejected = models.JSONField(default=list)  # options that must not be used for it again
    machine_made = models.JSONField(default=list)  # its texts that a model generated
    stated_split = models.CharField(max_length=10, choices=Split, blank=True)

    batch = models.ForeignKey("Import", models.PROTECT, related_name="riddles")
    source = models.TextField()
    imported_identity = models.CharField(max_length=16, db_index=True)
    given = models.JSONField(default=dict)  # the imported choices, label and origins, verbatim
    received = models.JSONField(default=dict)  # the imported row's cells, before normalization

    DERIVED_FIELDS = ("lacking", "search_text", "identity", "question_digest")

    class Meta:
        verbose_name = _("riddle")
        verbose_name_plural = _("riddles")
        constraints = [models.UniqueConstraint(fields=["collection", "uid"], name="riddle_uid")]
        indexes = [
            # SQLite has no statistics here, so it uses the index that matches the most columns.
            models.Index(fields=["question_digest", "collection", "state"]),
            models.Index(
                fields=["collection", "state", "id", "type"],
                condition=models.Q(lacking=True, held=False),
                name="riddle_to_write",
            ),
        ]

    def __str__(self) -> str:
        return self.question

    def get_absolute_url(self) -> str:
        """Return the URL of the riddle's detail page."""
        return reverse("riddles:riddle-detail", args=[self.pk])

    @property
    def usable_distractors(self) -> list[Distractor]:
        """The riddle's stored distractors that a release may use.

        Imported ones are omitted for character and number riddles, as releases sample new ones.
        """
        is_resampled = self.type in RESAMPLED_TYPES
        return [d for d in self.distractors if d["origin"] == ORIGIN_GLOBAL or not is_resampled]

    @property
    def distractor_line(self) -> str:
        """The riddle's distractors that a release may use, joined with " · " for display."""
        return " · ".join(distractor["text"] for distractor in self.usable_distractors)

    def to_subject(self, **context: Any) -> CheckSubject:
        """Convert the riddle to the quality checks' input, with extra fields from `context`."""
        context.setdefault("distractors", tuple(d["text"] for d in self.usable_distractors))
        texts = (self.question, self.hint, self.answer, tuple(self.accepted))
        return CheckSubject(self.type, *texts, rejected=tuple(self.rejected), **context)

    def update_derived_fields(self) -> None:
        """Recompute the search text, digests and needs-distractors status, without saving."""
        options = [distractor["text"] for distractor in self.usable_distractors]
        texts = [self.question, self.hint, self.answer, *self.accepted, self.explanation, *options]
        self.lacking = len(options) < REQUIRED_DISTRACTOR_COUNT
        self.search_text = normalization.get_search_key("\n".join(texts))
        self.identity = compute_identity(self.question, self.answer)
        self.question_digest = compute_digest(normalization.get_loose_key(self.question))

    def get_same_question_riddles(self) -> models.QuerySet[Riddle]:
        """Return the collection's other active riddles with the same normalized question."""
        active = Riddle.objects.filter(collection=self.collection_id, state=self.State.ACTIVE)
        return active.filter(question_digest=self.question_digest).exclude(pk=self.pk)

    def get_same_question_answers(self) -> tuple[str, ...]:
        """Return all accepted answers of the other active riddles with the same question."""
        rows = self.get_same_question_riddles().values_list("answer", "accepted")
        return tuple(text for answer, accepted in rows for text in (answer, *accepted))


def compute_identity(question: str, answer: str) -> str:
    """Return a digest of the normalized question and answer, which is equal for duplicates."""
    return compute_digest(get_question_key(question), get_answer_key(answer))
