"""The searchable list of riddles, and a riddle's detail page with its actions."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from riddles.current_collection import get_current_collection, set_current_collection
from riddles.forms import RiddleFilterForm, RiddleForm, submit_flag
from riddles.models import Change, Flag, Riddle, RiddleType, Split
from riddles.models.riddles import DistractorKind
from riddles.selectors import riddles as selectors
from riddles.services import riddles as services
from riddles.services.history import undo_change
from riddles.services.search import search_riddles
from riddles.validators import MAX_OPTION_LENGTH, validate_text
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_member, require_reviewer
from riddlesmith.exceptions import ApplicationError
from riddlesmith.web.pagination import get_int_parameter, paginate_rows, paginate_with_count_limit

_HISTORY_FIELD_LABELS = selectors.FIELD_LABELS | {
    "rejected": _("Rejected options"),
    "choices": _("Choices in a draft"),
    "stated_split": _("Split"),
    "state": _("State"),
    "comment": _("Comment"),
}
_UNDO_REDIRECTS = {"review": "annotation:flag-next", "sets": "annotation:submission-next"}
_LISTED_FIELDS = ("collection", "type", "question", "hint", "answer", "distractors", "held")


@require_member
def list_riddles(request: AuthenticatedRequest) -> HttpResponse:
    """Show a page of the current collection's riddles, filtered by the query string."""
    collection, form = get_current_collection(request), RiddleFilterForm(request.GET)
    filters = form.cleaned_data if form.is_valid() else dict.fromkeys(form.fields, "")
    condition = selectors.build_status_filter(filters["show"], filters["type"])
    riddles = collection.riddles.filter(condition).only(*_LISTED_FIELDS).order_by("id")
    riddles = search_riddles(riddles, collection, filters["q"])
    if filters["split"]:
        riddles = selectors.filter_by_split(riddles, filters["split"])
    if filters["q"] or filters["split"] or filters["show"] == "flagged":  # These have no counters.
        page = paginate_with_count_limit(request, riddles)
    else:
        row_count = selectors.count_riddles(collection, condition)
        page = paginate_rows(request, riddles, row_count=row_count)
    statuses = [(name, label) for name, (label, _condition) in selectors.STATUS_FILTERS.items()]
    context = {"page": page, "types": RiddleType.choices, "splits": Split.choices}
    fragment = "#results" if request.htmx.target == "results" else ""
    return render(request, f"riddles/list.html{fragment}", context | {"statuses": statuses})


def _get_riddle(request: AuthenticatedRequest, pk: int) -> Riddle:
    """Return a riddle or raise Http404, and make its collection the current one."""
    riddle = get_object_or_404(Riddle.objects.select_related("collection"), pk=pk)
    set_current_collection(request, riddle.collection)
    return riddle


def _iter_differences(change: Change, riddle: Riddle) -> Iterator[tuple[str, str, str]]:
    """Yield the label, old value and new value of each field of `riddle` that `change` edited."""
    for edit in change.edits:
        model = apps.get_model(edit["model"])
        if (edit["id"] if model is Riddle else change.riddle_id) != riddle.pk:
            continue  # A merge edits two riddles.
        for name in (name for name in edit["after"] if name in _HISTORY_FIELD_LABELS):
            label = model._meta.verbose_name if name == "state" else _HISTORY_FIELD_LABELS[name]
            choices = dict(model._meta.get_field(name).choices or ())
            before, after = (_format_value(edit[key][name], choices) for key in ("before", "after"))
            yield capfirst(str(label)), before, after


def _format_value(value: Any, choices: dict[str, str]) -> str:
    """Format a field's value for the change history, joining lists and using choice labels."""
    if isinstance(value, list):
        return " · ".join(entry["text"] if isinstance(entry, dict) else entry for entry in value)
    return str(choices.get(value, value))


def _render_riddle(request: AuthenticatedRequest, riddle: Riddle, form: RiddleForm) -> HttpResponse:
    """Render a riddle's detail page with its edit form, flags, duplicates and history."""
    changes = Change.objects.filter(Q(riddle=riddle) | Q(other=riddle))
    changes = changes.select_related("actor", "riddle", "other").order_by("-id")
    items = riddle.items.filter(release__derived_from=None).select_related("release")
    context = {
        "riddle": riddle,
        "form": form,
        "distractors": [
            (distractor, DistractorKind(distractor["kind"]).label if "kind" in distractor else "")
            for distractor in riddle.usable_distractors
        ],
        "flags": riddle.flags.exclude(state=Flag.State.WITHDRAWN).select_related("raised_by"),
        "flag_kinds": Flag.Kind.choices,
        "items": items.defer("release__left_out").order_by("-release_id"),
        "duplicates": selectors.list_possible_duplicates(riddle),
        "changes": [(change, [*_iter_differences(change, riddle)]) for change in changes],
    }
    return render(request, "riddles/riddle.html", context, status=409 if form.errors else 200)


@require_member
def show_riddle(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a riddle's detail page with the form for editing it."""
    riddle = _get_riddle(request, pk)
    return _render_riddle(request, riddle, RiddleForm.from_riddle(riddle))


@require_reviewer
def edit_riddle(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Save the posted edits to a riddle and redirect to it, or show the form's errors."""
    riddle = _get_riddle(request, pk)
    if request.method != "POST":  # A rejected form has this URL, and its other actions return here.
        return redirect(riddle)
    form = RiddleForm.from_riddle(riddle, request.POST)
    if form.is_valid():
        fields = dict(form.cleaned_data)
        version, action = fields.pop("version"), Change.Action.EDIT
        try:
            with services.record_locked_change(riddle, request.user, action, version) as recorder:
                services.update_riddle(recorder, **fields)
        except ApplicationError as error:
            form.add_save_error(error, riddle)
        else:
            messages.success(request, _("Saved."))
            return redirect(riddle)
    return _render_riddle(request, riddle, form)


@require_reviewer
@require_POST
def toggle_riddle_state(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Deactivate an active riddle or reactivate an inactive one, and redirect to its page."""
    riddle, version = _get_riddle(request, pk), get_int_parameter(request.POST, "version")
    is_active = riddle.state == Riddle.State.ACTIVE
    action = Change.Action.DROP if is_active else Change.Action.RESTORE
    with services.record_locked_change(riddle, request.user, action, version) as recorder:
        (services.deactivate_riddle if is_active else services.restore_riddle)(recorder)
    return redirect(riddle)


@require_reviewer
@require_POST
def merge_riddle(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Merge the riddle into the one whose export id is the POST field `into`."""
    riddle, version = _get_riddle(request, pk), get_int_parameter(request.POST, "version")
    uid = validate_text(request.POST.get("into", ""), MAX_OPTION_LENGTH).strip()
    if not (target := riddle.collection.riddles.filter(uid=uid).first()):
        message = _("Collection %(name)s has no riddle with id “%(id)s”.")
        raise ApplicationError(message % {"name": riddle.collection, "id": uid})
    action = Change.Action.MERGE
    with services.record_locked_change(riddle, request.user, action, version) as recorder:
        services.merge_riddle(recorder, target)
    return redirect(target)


@require_member
@require_POST
def flag_riddle(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Report a riddle's defect for review from the POST data, and redirect to the riddle."""
    riddle = _get_riddle(request, pk)
    submit_flag(request, riddle.pk)
    return redirect(riddle)


@require_member
@require_POST
def revert_change(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Undo a change, and redirect to the review queue that `back_to` names or to the riddle."""
    change = get_object_or_404(Change, pk=pk)
    set_current_collection(request, change.riddle.collection)
    undo_change(change, request.user)
    messages.success(request, _("Undone."))
    return redirect(_UNDO_REDIRECTS.get(request.POST.get("back_to", "")) or change.riddle)
