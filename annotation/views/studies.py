"""The lead's pages for studies."""

import io
from functools import partial
from urllib.parse import urlsplit

import segno
from django.conf import settings
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.models import Sitting, Study
from annotation.quiz import studies
from annotation.quiz.forms import LinksForm, StudyForm
from annotation.quiz.results import StudyResults
from annotation.quiz.sampling import sample_study_items
from evaluation.forms import submit_form_once
from evaluation.reports.tables import Cell, Table, build_table_response
from evaluation.selectors.split_arrays import get_type_weights
from evaluation.statistics.intervals import estimate_planned_accuracy
from riddles.current_collection import get_current_collection, set_current_collection
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead
from riddlesmith.exceptions import ApplicationError, PermissionDeniedError, validate_choice

_STUDIES = Study.objects.select_related("release__collection").defer("fonts", "release__left_out")
_TABLE_BUILDERS = {
    "results": StudyResults.build_summary_table,
    "people": StudyResults.build_participant_table,
    "answers": StudyResults.build_answer_table,
}
_SESSION_ACTIONS = {
    "count": partial(studies.set_session_counted, is_counted=True),
    "leave-out": partial(studies.set_session_counted, is_counted=False),
    "revoke": partial(studies.reset_link, revoke=True),
    "renew": partial(studies.reset_link, revoke=False),
    "delete": partial(studies.delete_session),
}


def _get_study(request: AuthenticatedRequest, pk: int) -> Study:
    """Return the human quiz with id `pk` or raise Http404; switch the user to its collection."""
    study = get_object_or_404(_STUDIES, id=pk)  # Unlike the parent link `pk`, it checks the range.
    set_current_collection(request, study.release.collection)
    return study


def _get_origin(request: AuthenticatedRequest) -> str:
    """Return the base URL for quiz links: PUBLIC_URL, or else the request's scheme and host."""
    return str(settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"))


def _are_results_hidden(request: AuthenticatedRequest, study: Study) -> bool:
    """Return whether to hide results because the user is in a quiz that still accepts answers."""
    return study.hidden_from.filter(pk=request.user.pk).exists()


def _load_visible_results(request: AuthenticatedRequest, study: Study) -> StudyResults:
    """Load a study's results; raise PermissionDeniedError if the user is still a participant."""
    if _are_results_hidden(request, study):
        message = _("You are a participant, so the results are hidden until the study is closed.")
        raise PermissionDeniedError(message)
    return StudyResults(study)


@require_lead
def list_studies(request: AuthenticatedRequest) -> HttpResponse:
    """List the current collection's quizzes that measure human accuracy; on POST, create one."""
    collection = get_current_collection(request)
    count = Study.objects.filter(release__collection=collection).count()
    default_name = _("Study %(number)d") % {"number": count + 1}
    form = StudyForm(collection, request.POST or None, initial={"name": default_name})
    set_current_collection(request, form.collection)
    rows = _STUDIES.filter(release__collection=form.collection).order_by("-id")
    if form.is_valid():
        data, design = form.cleaned_data, form.build_design()
        fonts = studies.embed_release_fonts(data["release"])
        arguments = (data["release"], data["name"], design, data["people"], data["members"], fonts)
        study_id = submit_form_once(request, form, lambda: studies.create_study(*arguments), Study)
        if study_id:
            return redirect("annotation:study-detail", study_id)
    return render(request, "annotation/quiz/study_list.html", {"form": form, "studies": rows})


@require_lead
def preview_study(request: AuthenticatedRequest) -> HttpResponse:
    """Preview the quiz form's sampled items and the expected confidence interval of accuracy."""
    form = StudyForm(get_current_collection(request), request.GET)
    errors = [f"{field.label}: {error}" for field in form for error in field.errors]
    context: dict[str, object] = {"errors": errors}
    if form.is_valid():
        release, count = form.cleaned_data["release"], form.cleaned_data["people"]
        try:
            sample = sample_study_items(release, form.build_design(), form.cleaned_data["members"])
            weights = get_type_weights(release, sample.counts_by_type)
            expected = estimate_planned_accuracy(sample.counts_by_type, weights, count)
            context = {"sample": sample, "participant_count": count, "expected": expected}
        except ApplicationError as error:
            context = {"errors": [error]}
    return render(request, "annotation/quiz/study_preview.html", context)


@require_lead
@never_cache
def show_study(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a human-baseline study's participant links, progress and results."""
    study, origin = _get_study(request, pk), _get_origin(request)
    results, is_hidden = StudyResults(study), _are_results_hidden(request, study)
    context = {
        "study": study,
        "participants": results.participants,
        "counted_count": len(results.counted_rows),
        "are_results_hidden": is_hidden,
        "summary": results.counted_rows and not is_hidden and results.build_summary_table(),
        "reported_items": not is_hidden and results.count_reports(),
        "origin": origin,
        "is_loopback": urlsplit(origin).hostname in ("localhost", "127.0.0.1", "::1"),
        "links_form": LinksForm(),
    }
    return render(request, "annotation/quiz/study_detail.html", context)


@require_lead
def show_agreement(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show how often a study's participants select the same option, and Krippendorff's alpha."""
    results = _load_visible_results(request, _get_study(request, pk))
    pairwise_agreement, alpha = results.compute_agreement()
    context = {"pairwise_agreement": pairwise_agreement, "alpha": alpha}
    return render(request, "annotation/quiz/agreement.html", context)


@require_lead
@never_cache
def download_table(
    request: AuthenticatedRequest, pk: int, name: str, extension: str
) -> HttpResponse:
    """Download a human quiz's invitation URLs, results, participants or answers as a table."""
    study, origin = _get_study(request, pk), _get_origin(request)
    if name == "links":
        sessions = study.sittings.exclude(secret=None).order_by("number")
        rows = [[Cell(str(row)), Cell(origin + row.get_absolute_url())] for row in sessions]
        table = Table(name, _("Links"), [_("Participant"), _("Link")], rows)
    elif name in _TABLE_BUILDERS:
        table = _TABLE_BUILDERS[name](_load_visible_results(request, study))
    else:
        raise Http404
    return build_table_response(table, f"study-{pk}", extension)


@require_lead
@require_POST
def create_links(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Add quiz links to a study, for anonymous participants or for one member."""
    study, form = _get_study(request, pk), LinksForm(request.POST)
    if form.is_valid():
        count, member = form.cleaned_data["count"], form.cleaned_data["member"]
        if submit_form_once(request, form, lambda: studies.add_links(study, count, member)):
            return redirect(study)
    raise ApplicationError(" ".join(str(text) for texts in form.errors.values() for text in texts))


@require_lead
@require_POST
def close_study(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Permanently stop a human-baseline study from accepting answers."""
    studies.close_study(study := _get_study(request, pk))
    return redirect(study)


@require_lead
@require_POST
def delete_study(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Delete a human quiz study, and redirect to the list of studies."""
    studies.delete_study(_get_study(request, pk))
    return redirect("annotation:study-list")


@require_lead
@require_POST
def update_session(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Include, exclude or delete a participant's quiz session, or revoke or renew its link."""
    session, action = get_object_or_404(Sitting, pk=pk), request.POST.get("action", "")
    validate_choice("action", action, _SESSION_ACTIONS)
    _SESSION_ACTIONS[action](session)
    return redirect(session.study)


@require_lead
@never_cache
def render_qr_code(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Return a participant's quiz link as a QR code in SVG format."""
    session = get_object_or_404(Sitting.objects.exclude(secret=None), pk=pk)
    qr_code = segno.make_qr(_get_origin(request) + session.get_absolute_url(), error="m")
    qr_code.save(stream := io.BytesIO(), "svg", scale=6, light="#fff")
    return HttpResponse(stream.getvalue(), content_type="image/svg+xml")
