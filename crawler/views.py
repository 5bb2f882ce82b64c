from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crawler.forms import CrawlForm
from crawler.models import Crawl
from crawler.services import enqueue_crawl, enqueue_crawl_import
from crawler.sites import GENERIC_SPIDER, SITES
from riddles.current_collection import (
    get_current_collection,
    get_default_import_collection,
    set_current_collection,
)
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import cancel_job, retry_job
from riddlesmith.web.pagination import paginate_rows


@require_lead
def list_crawls(request: AuthenticatedRequest) -> HttpResponse:
    """List the current collection's crawls; on POST, start a crawl or a preview."""
    initial = {"collection": get_default_import_collection(request)}
    if (form := CrawlForm(request.POST or None, initial=initial)).is_valid():
        is_preview = "preview" in request.POST
        try:
            crawl = enqueue_crawl(user=request.user, preview=is_preview, **form.cleaned_data)
        except ApplicationError as error:
            form.add_error("site_or_url", str(error))
        else:
            return redirect(crawl)
    is_listed = Q(collection=get_current_collection(request)) | Q(collection=None)
    crawls = Crawl.objects.filter(is_listed, is_preview=False).select_related("job")
    context = {"form": form, "sites": SITES, "page": paginate_rows(request, crawls.order_by("-id"))}
    return render(request, "crawler/crawl_list.html", context)


@require_lead
def show_crawl(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a crawl's progress, or its preview with a form that starts the full crawl."""
    crawl = get_object_or_404(Crawl, pk=pk)
    if crawl.collection:
        set_current_collection(request, crawl.collection)
    initial = {"site_or_url": crawl.start_url, "type": crawl.type}
    if crawl.spider != GENERIC_SPIDER:
        initial |= {"site_or_url": crawl.spider, "base_url": crawl.start_url}
    context = {
        "crawl": crawl,
        "job": crawl.job,
        "pending_count": crawl.pending_pages.count(),
        "page": paginate_rows(request, crawl.failed_pages.defer("packed")),
        "form": CrawlForm(initial=initial | {"collection": crawl.collection_name}),
    }
    return render(request, "crawler/crawl_detail.html", context)


@require_lead
@require_POST
def cancel_crawl(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Cancel a web crawl's background job, and redirect to the crawl's page."""
    cancel_job(get_object_or_404(Job, pk__in=Crawl.objects.filter(pk=pk).values("job")))
    return redirect("crawler:crawl-detail", pk)


@require_lead
@require_POST
def retry_crawl(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Retry the background job of a website crawl, and redirect to the crawl's page."""
    retry_job(get_object_or_404(Job, pk__in=Crawl.objects.filter(pk=pk).values("job")))
    return redirect("crawler:crawl-detail", pk)


@require_lead
@require_POST
def import_crawl(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Enqueue an import of a crawl's stored pages, and redirect to the job's page."""
    return redirect(enqueue_crawl_import(get_object_or_404(Crawl, pk=pk), request.user))
