"""Derived tables that pages query instead of scanning a whole collection."""

from django.db import models


class Tally(models.Model):
    """A counter delta for one group of riddles. A group's rows sum to its riddle count.

    Writers only insert rows, so they never block each other.
    """

    GROUP_FIELDS = ("collection_id", "state", "type", "lacking", "held")
    SUM_FIELDS = ("riddles", "versions", "ids")

    collection = models.ForeignKey("Collection", models.CASCADE, related_name="tallies")
    state = models.CharField(max_length=10)
    type = models.CharField(max_length=10)
    lacking = models.BooleanField()
    held = models.BooleanField()
    riddles = models.BigIntegerField()
    # Checksums by which a draft detects that its collection has changed.
    versions = models.BigIntegerField()
    ids = models.BigIntegerField()


class SearchIndex(models.Model):
    """A collection's inverted index, which covers riddles and changes up to the stored ids."""

    collection = models.OneToOneField("Collection", models.CASCADE, related_name="+")
    newest_riddle = models.BigIntegerField()
    newest_change = models.BigIntegerField()


class Posting(models.Model):
    """The ids of the riddles whose text contains one character."""

    index = models.ForeignKey(SearchIndex, models.CASCADE, related_name="postings", db_index=False)
    code_point = models.IntegerField()
    count = models.IntegerField()
    riddles = models.BinaryField()  # sorted ids, as little-endian 64-bit integers

    class Meta:
        indexes = [models.Index(fields=["index", "code_point"])]
