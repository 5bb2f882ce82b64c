from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone


class Import(models.Model):
    """One import of files or of a crawl. Instances are named `batch`: `import` is a keyword."""

    # A new collection is created with its first riddle. Until then, only `asked` has its name.
    collection = models.ForeignKey("Collection", models.PROTECT, null=True, related_name="imports")
    title = models.TextField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(default=timezone.now)
    asked = models.JSONField(default=dict)  # the upload's options: collection, type, split, layouts
    preview = models.JSONField(null=True)
    report = models.JSONField(null=True)  # the row counts; null until the riddles are stored
    filled = models.JSONField(default=list)  # ids of its changes to existing riddles
    undone = models.JSONField(null=True)  # the final counts of its Undoing

    def get_absolute_url(self) -> str:
        """Return the URL of the import's detail page."""
        return reverse("riddles:import-detail", args=[self.pk])

    @property
    def collection_name(self) -> str:
        """The name of the target collection, even if it has not been created yet."""
        return str(self.collection or self.asked["collection"])


class Remark(models.Model):
    """An import report's entry for one row. A report may have as many entries as rows."""

    batch = models.ForeignKey(Import, models.CASCADE, related_name="remarks", db_index=False)
    place = models.IntegerField()  # zero-based index: rejected rows first, then flagged rows
    entry = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["batch", "place"])]


class Upload(models.Model):
    """A file that awaits import. It is in the database because workers may share no file system."""

    batch = models.ForeignKey(Import, models.CASCADE, related_name="uploads")
    name = models.TextField()
    content = models.BinaryField()


class Repeat(models.Model):
    """A later import's duplicate of a stored riddle, used if the first import is undone."""

    batch = models.ForeignKey(Import, models.CASCADE, related_name="repeats")
    riddle = models.ForeignKey("Riddle", models.CASCADE, related_name="+")
    fields = models.JSONField()


class Undoing(models.Model):
    """The running riddle counts of an import's undo, stored so that the undo can be resumed."""

    batch = models.OneToOneField(Import, models.CASCADE, related_name="undoing")
    deleted = models.IntegerField(default=0)
    dropped = models.IntegerField(default=0)
    kept = models.IntegerField(default=0)
