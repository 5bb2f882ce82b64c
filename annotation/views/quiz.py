"""The participant's pages. The link's secret is the only credential, so they need no cookie."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from annotation.models import Sitting
from annotation.quiz import sessions
from annotation.quiz.forms import ConsentForm
from annotation.quiz.studies import delete_session, get_open_study_riddle_ids
from riddlesmith.accounts.permissions import allow_anonymous
from riddlesmith.exceptions import ApplicationError
from riddlesmith.web.pagination import get_int_parameter

_SESSIONS = Sitting.objects.select_related("study").defer("study__fonts")


def _render_page(
    request: HttpRequest, name: str, session: Sitting | None, status: int = 200, **context: Any
) -> HttpResponse:
    """Render the quiz template `name` as for an anonymous user, without a navigation menu."""
    # A participating member gets no navigation menu, because it leads to the answers.
    context |= {"session": session, "user": AnonymousUser()}
    return render(request, f"annotation/quiz/{name}.html", context, status=status)


def _require_session(view: Callable[[HttpRequest, Sitting], HttpResponse]) -> Callable[..., Any]:
    """Decorate a quiz view to receive the participant's session instead of the URL token.

    An unknown token gets a 404 page. The view requires no login or CSRF token.
    """

    @wraps(view)
    def call_view(request: HttpRequest, secret: str) -> HttpResponse:
        if session := _SESSIONS.filter(secret=secret).first():
            return view(request, session)
        return _render_page(request, "invalid_link", None, 404)

    return allow_anonymous(csrf_exempt(call_view))


@_require_session
@never_cache
def show_quiz(request: HttpRequest, session: Sitting) -> HttpResponse:
    """Show a quiz participant the consent form, the current riddle or the final page.

    On POST, record their consent or their answer, and redirect.
    """
    data = request.POST
    if session.study.closed_at:
        return _render_feedback(request, session)
    if not session.consented_at:
        form = ConsentForm(data or None, label_suffix="")
        if not form.is_valid():
            is_signed_in = request.user.is_authenticated
            return _render_page(request, "consent", session, form=form, is_signed_in=is_signed_in)
        sessions.record_consent(session, form.cleaned_data["native"])
        _mark_if_signed_in(request, session)
    elif request.method != "POST":
        return _render_current_step(request, session)
    elif "step" in data and sessions.is_current_step(session, get_int_parameter(data, "step")):
        _mark_if_signed_in(request, session)
        sessions.record_answer(session, get_int_parameter(data, "choice"))
    return redirect(session)


def _mark_if_signed_in(request: HttpRequest, session: Sitting) -> None:
    """Record on the quiz session that the participant is signed in to an account, if so."""
    if request.user.is_authenticated and not session.was_signed_in:
        sessions.mark_signed_in(session)


def _render_current_step(request: HttpRequest, session: Sitting) -> HttpResponse:
    """Render the participant's current riddle, or the completion page after the last one."""
    if session.is_finished:
        return _render_page(request, "finished", session)
    step, study = sessions.get_current_step(session), session.study
    sessions.resume_timer(session)
    context: dict[str, Any] = {
        "question": step.item.question,
        "hint": step.item.hint,
        "options": step.options,
        "is_practice": step.is_practice,
        "answered_count": session.step - (0 if step.is_practice else len(study.practice)),
        "item_count": len(study.practice if step.is_practice else study.items),
    }
    return _render_page(request, "riddle", session, **context)


def _render_feedback(request: HttpRequest, session: Sitting) -> HttpResponse:
    """Render a participant's score and answers, hiding riddles of quizzes that accept answers."""
    answers = list(session.answers.select_related("item").order_by("id"))
    hidden_ids = get_open_study_riddle_ids(session.study.release.collection_id)
    score = {"answer_count": len(answers), "correct_count": sum(a.is_correct for a in answers)}
    visible_answers = [answer for answer in answers if answer.item.riddle_id not in hidden_ids]
    return _render_page(request, "feedback", session, 200, answers=visible_answers, **score)


@_require_session
@never_cache
def report_options(request: HttpRequest, session: Sitting) -> HttpResponse:
    """Show or submit the form on which a quiz participant reports a second correct option."""
    data = request.POST if request.method == "POST" else request.GET
    step_index = get_int_parameter(data, "step")
    if "step" not in data or not sessions.has_reached_step(session, step_index):
        return redirect(session)
    step = sessions.get_step(session, step_index)
    numbers = [get_int_parameter({"option": value}, "option") for value in data.getlist("option")]
    context: dict[str, Any] = {
        "question": step.item.question,
        "hint": step.item.hint,
        "options": step.options,
        "selected_numbers": numbers,
        "step_index": step_index,
    }
    if request.method != "POST":
        sessions.pause_timer(session)
        return _render_page(request, "report", session, **context)
    try:
        sessions.report_second_answer(session, step, numbers)
    except ApplicationError as error:
        return _render_page(request, "report", session, 400, error=error, **context)
    return redirect(f"{session.get_absolute_url()}?reported=1")


@_require_session
@require_POST
def withdraw_participant(request: HttpRequest, session: Sitting) -> HttpResponse:
    """Delete the participant's quiz link and answers at their request."""
    delete_session(session)
    return _render_page(request, "invalid_link", None, has_withdrawn=True)


@_require_session
@cache_control(private=True, max_age=86400)
def serve_fonts(request: HttpRequest, session: Sitting) -> HttpResponse:
    """Serve the study's stylesheet, which embeds fonts for rare Chinese characters."""
    return HttpResponse(session.study.fonts, content_type="text/css")
