"""The site navigation, filtered by the user's role."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from django.http import HttpRequest
from django.urls import resolve, reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from riddlesmith.accounts.models import User

# The links' labels by URL name, grouped in the order of the workflow.
_GROUPS = [
    (_("Data"), {"riddles:import-upload": _("Import"), "riddles:riddle-list": _("Riddles")}),
    (
        _("Annotate"),
        {
            "annotation:editor": _("Write"),
            "annotation:item-next": _("Check"),
            "annotation:flag-next": _("Review"),
            "annotation:dashboard": _("Dashboard"),
        },
    ),
    (pgettext_lazy("navigation group", "Release"), {"riddles:release-list": _("Releases")}),
    (
        _("Evaluate"),
        {
            "evaluation:run-list": _("Runs"),
            "annotation:study-list": _("Quiz"),
            "evaluation:report-latest": _("Report"),
        },
    ),
    (
        _("Admin"),
        {
            "accounts:member-list": _("Team"),
            "riddles:collection-list": _("Collections"),
            "jobs:job-list": _("Jobs"),
        },
    ),
]


@cache
def _resolve_link(url_name: str) -> tuple[str, str]:
    """Return the URL path of a named Django route, and the user role needed to open it."""
    path = reverse(url_name)
    return path, vars(resolve(path).func)["required_role"]


def _iter_groups(request: HttpRequest) -> Iterator[tuple[Any, list[tuple[str, Any, bool]]]]:
    """Yield each menu's title and the `(path, label, is_current)` links that the user may open."""
    for title, labels in _GROUPS:
        links = []
        for url_name, label in labels.items():
            path, role = _resolve_link(url_name)
            if isinstance(request.user, User) and request.user.has_role(role):
                links.append((path, label, request.path.startswith(path)))
        if links:
            yield title, links


def get_navigation_context(request: HttpRequest) -> dict[str, Any]:
    """Provide templates with `navigation_groups`, which is computed only if it is used."""
    return {"navigation_groups": lambda: list(_iter_groups(request))}
