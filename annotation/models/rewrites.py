"""Computed input for writers: leaks to mitigate, cached suggestions, and candidates."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from riddles.models import Collection, Riddle, RiddleType


class Leak(models.Model):
    """An option feature that reveals the answer among a riddle type's written distractors."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="+")
    type = models.CharField(max_length=10, choices=RiddleType)
    cue = models.CharField(max_length=20)  # feature name
    way = models.CharField(max_length=20)  # selection rule
    riddles = models.IntegerField()  # number of riddles probed
    at_first = models.FloatField()  # number that the probe solved before any rewrite
    solved = models.FloatField()  # number that it solves, before subtracting `Rewrite.reduction`

    @property
    def accuracies(self) -> tuple[float, float]:
        """The initial and current accuracy of guessing by one option feature, such as length."""
        reduction = self.rewrites.aggregate(total=models.Sum("reduction", default=0))["total"]
        return self.at_first / self.riddles, (self.solved - reduction) / self.riddles


class Rewrite(models.Model):
    """A riddle whose distractors are queued for rewriting to mitigate a leak."""

    leak = models.ForeignKey(Leak, models.CASCADE, related_name="rewrites")
    riddle = models.ForeignKey(Riddle, models.CASCADE, related_name="rewrites")
    reduction = models.FloatField(null=True)  # the drop in the probe's credit; None while queued


class Aid(models.Model):
    """A riddle's suggestion cache, precomputed so that the web process loads no dictionary."""

    riddle = models.OneToOneField(Riddle, models.CASCADE, primary_key=True, related_name="aid")
    identity = models.CharField(max_length=16)  # Riddle.identity when the cache was built
    suggestions = models.JSONField(default=list)  # [text, kind] pairs
    synonyms = models.JSONField(default=list)
    near_answers = models.JSONField(default=list)
    neighbours = models.JSONField(default=list)  # words nearest to the answer, by embedding


class Draft(models.Model):
    """A candidate: model-generated text that is applied only when a reviewer accepts it."""

    class Kind(models.TextChoices):
        EXPLANATION = "explanation", _("Explanation")
        DISTRACTORS = "distractors", _("Distractors")

    riddle = models.ForeignKey(Riddle, models.CASCADE, related_name="drafts", db_index=False)
    kind = models.CharField(max_length=12, choices=Kind)
    identity = models.CharField(max_length=16)  # Riddle.identity at generation time
    texts = models.JSONField()
    maker = models.TextField()  # generator name
    settled = models.BooleanField(default=False, db_index=True)  # accepted or dismissed

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["riddle", "kind", "identity"], name="draft_once")
        ]
