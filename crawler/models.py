import zlib

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from riddles.extraction.extractor import Extraction, extract_from_html
from riddles.imports.sources import decode_page, detect_page_encoding
from riddles.models import Collection, Import
from riddlesmith.jobs.models import Job


class Crawl(models.Model):
    # A new collection is created by the import. Until then, only its name is stored.
    collection = models.ForeignKey(Collection, models.PROTECT, null=True, related_name="crawls")
    new_collection_name = models.TextField(blank=True, default="")
    spider = models.CharField(max_length=20)
    start_url = models.TextField()
    section = models.TextField(blank=True)  # URL of the first page, after redirects
    max_pages = models.IntegerField()
    max_depth = models.IntegerField()
    type = models.CharField(max_length=10, blank=True)
    is_preview = models.BooleanField(default=False)
    by_command = models.BooleanField(default=False)  # disables the address filter for shell users
    job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="+")
    fetched = models.IntegerField(default=0)  # page count
    found = models.IntegerField(default=0)  # riddle count
    stopped = models.TextField(blank=True)  # reason why the spider aborted
    preview = models.JSONField(null=True)
    batch = models.ForeignKey(Import, models.SET_NULL, null=True, related_name="+")

    def get_absolute_url(self) -> str:
        """Return the URL of the page that shows this web crawl's details."""
        return reverse("crawler:crawl-detail", args=[self.pk])

    @classmethod
    def filter_by_collection(cls, name: str) -> models.QuerySet[Crawl]:
        """Return the crawls that import into the collection `name`, whether or not it exists."""
        is_new = models.Q(collection=None, new_collection_name=name)
        return cls.objects.filter(models.Q(collection__name=name) | is_new)

    @property
    def collection_name(self) -> str:
        """The name of the existing or new collection that the crawl imports into."""
        return self.collection.name if self.collection else self.new_collection_name

    @property
    def pending_pages(self) -> models.QuerySet[Page]:
        """The pages that are still to be fetched, in fetch order."""
        return self.pages.filter(state=Page.State.WAITING).order_by("rank", "id")

    @property
    def stored_pages(self) -> models.QuerySet[Page]:
        """The successfully fetched pages, in order of discovery."""
        return self.pages.filter(state=Page.State.KEPT).order_by("id")

    @property
    def failed_pages(self) -> models.QuerySet[Page]:
        """The crawl's pages that could not be fetched, ordered by id."""
        return self.pages.filter(state=Page.State.FAILED).order_by("id")

    @property
    def is_at_page_limit(self) -> bool:
        """Whether the crawl has fetched at least `max_pages` pages."""
        return self.fetched >= self.max_pages

    @property
    def is_at_depth_limit(self) -> bool:
        """Whether a page at the maximum depth had several riddles, so a deeper crawl may help."""
        return self.stored_pages.filter(depth__gte=self.max_depth, riddles__gt=1).exists()


class Page(models.Model):
    """A URL in a crawl's queue and, once fetched, its content."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        KEPT = "kept", _("Done")
        FAILED = "failed", _("Failed")

    crawl = models.ForeignKey(Crawl, models.CASCADE, related_name="pages", db_index=False)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    name = models.CharField(max_length=16, db_index=True)  # hash of the canonical URL
    url = models.TextField()
    rank = models.IntegerField(default=0)  # the lowest is fetched first
    depth = models.IntegerField(default=0)
    barren = models.IntegerField(default=0)  # consecutive ancestor pages without a new riddle
    asked = models.TextField(blank=True)  # question text of the link to this page
    riddles = models.IntegerField(default=0)
    problem = models.TextField(blank=True)  # error message
    fetched_at = models.DateTimeField(null=True)
    packed = models.BinaryField()  # zlib-compressed response body

    class Meta:
        constraints = [models.UniqueConstraint(fields=["crawl", "name"], name="page_once")]
        indexes = [models.Index(fields=["crawl", "state", "rank", "id"])]

    @property
    def html(self) -> str:
        """The stored response body, decompressed and decoded."""
        return decode_page(zlib.decompress(self.packed))

    @property
    def encoding(self) -> str:
        """The character encoding detected from the stored response body."""
        return detect_page_encoding(zlib.decompress(self.packed))

    def extract_riddles(self) -> Extraction:
        """Parse the crawled page's stored HTML, and return the riddles and links in it."""
        return extract_from_html(self.html, self.asked)
