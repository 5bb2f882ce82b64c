"""Invitations, password resets and changes to team members."""

import os
from collections.abc import Callable

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from riddlesmith.accounts.models import Link, Role, SiteKey, User
from riddlesmith.exceptions import ApplicationError, validate_choice
from riddlesmith.paths import SECRET_KEY_VARIABLE

member_deactivated = Signal()  # Sent with `user`.


def build_public_url(path: str, default_origin: str = "http://127.0.0.1:8000") -> str:
    """Prefix `path` with RIDDLESMITH_URL, or with `default_origin` if that is not set."""
    return (settings.PUBLIC_URL or default_origin) + path


def create_invitation(role: str, created_by: User | None) -> str:
    """Create a link that makes an account with `role`, and return its URL path."""
    validate_choice("role", role, Role.values)
    return reverse("accounts:join", args=[Link(role=role, created_by=created_by).issue_secret()])


def create_setup_link() -> str | None:
    """Return the URL path of a new invitation for the first administrator; None if one exists."""
    has_lead = User.objects.filter(role=Role.LEAD, is_active=True).exists()
    return None if has_lead else create_invitation(Role.LEAD, None)


def create_reset_link(user: User, created_by: User | None) -> str:
    """Replace the password reset link of `user`, and return its URL path."""
    Link.objects.filter(user=user).delete()
    return reverse("accounts:join", args=[Link(user=user, created_by=created_by).issue_secret()])


@transaction.atomic
def redeem_link(link: Link, save_user: Callable[[], User]) -> User | None:
    """Consume a single-use invitation or password reset link, and return `save_user()`.

    Return None if a concurrent request has already used the link.
    """
    # Each web server prints its own setup link, and using one invalidates them all.
    is_setup_link = link.created_by_id is None and link.user_id is None
    lookups = {"created_by": None, "user": None} if is_setup_link else {"pk": link.pk}
    return save_user() if Link.objects.filter(**lookups).delete()[0] else None


def delete_link(link_id: int) -> None:
    """Delete an invitation or password reset link by id, if it exists."""
    Link.objects.filter(pk=link_id).delete()


def delete_token(user: User, token_id: int) -> None:
    """Delete the API token with this id, if it belongs to `user`."""
    user.tokens.filter(pk=token_id).delete()


@transaction.atomic
def update_member(user: User, role: str, is_active: bool) -> None:
    """Set a user's role and active status. Deactivation revokes access but keeps their work.

    Raises:
        ApplicationError: `role` is invalid, or the change would leave no active lead.
    """
    validate_choice("role", role, Role.values)
    leads = User.objects.select_for_update(no_key=True).filter(role=Role.LEAD, is_active=True)
    remains_lead = role == Role.LEAD and is_active
    if list(leads) == [user] and not remains_lead:
        raise ApplicationError(_("The site needs a lead. Make someone else lead first."))
    if is_active != user.is_active:
        _delete_sessions(user)
    user.role, user.is_active = role, is_active
    user.save(update_fields=["role", "is_active"])
    if not remains_lead:
        Link.objects.filter(created_by=user).delete()
    if not is_active:
        Link.objects.filter(user=user).delete()
        user.tokens.all().delete()
        member_deactivated.send(User, user=user)


def _delete_sessions(user: User) -> None:
    """Sign `user` out everywhere by deleting their unexpired sessions."""
    sessions = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
    keys = [row.pk for row in sessions if row.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=keys).delete()


def share_secret_key() -> None:
    """On PostgreSQL, adopt the first web server's SECRET_KEY: the hosts share no directory."""
    if connection.vendor != "sqlite" and not os.environ.get(SECRET_KEY_VARIABLE):
        key = SiteKey.objects.get_or_create(pk=1, defaults={"value": settings.SECRET_KEY})[0]
        settings.SECRET_KEY = os.environ[SECRET_KEY_VARIABLE] = key.value
