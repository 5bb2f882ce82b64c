from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from riddlesmith import __version__
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_reviewer
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.selectors import list_workers_with_jobs, summarize_queues
from riddlesmith.jobs.services import cancel_job, require_job_owner, retry_job
from riddlesmith.web.pagination import paginate_rows


@require_reviewer
def list_jobs(request: AuthenticatedRequest) -> HttpResponse:
    """Show a paginated list of all background jobs, newest first."""
    jobs = Job.objects.select_related("created_by").order_by("-id")
    return render(request, "jobs/job_list.html", {"page": paginate_rows(request, jobs)})


@require_reviewer
def list_workers(request: AuthenticatedRequest) -> HttpResponse:
    """Show the background worker processes, their jobs, and each queue's job counts."""
    context = {"workers": list_workers_with_jobs(), "queues": summarize_queues()}
    return render(request, "jobs/worker_list.html", context | {"version": __version__})


@require_reviewer
def show_job(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a job's progress, or redirect to its result when it is done."""
    job = get_object_or_404(Job, pk=pk)
    if job.result_url:
        response_class = HttpResponseClientRedirect if request.htmx else HttpResponseRedirect
        return response_class(job.result_url)
    template = "jobs/job_detail.html" + ("#progress" if request.htmx else "")
    return render(request, template, {"job": job})


@require_reviewer
@require_POST
def request_cancellation(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Cancel a background job, as its creator or a lead, and redirect to its page."""
    require_job_owner(job := get_object_or_404(Job, pk=pk), request.user)
    cancel_job(job)
    return redirect(job)


@require_reviewer
@require_POST
def request_retry(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Requeue a failed or cancelled job, as its creator or a lead, and redirect to its page."""
    require_job_owner(job := get_object_or_404(Job, pk=pk), request.user)
    retry_job(job)
    return redirect(job)
