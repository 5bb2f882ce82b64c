from axes.utils import reset as reset_failed_logins
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from riddlesmith.accounts import services
from riddlesmith.accounts.forms import JoinForm, TokenForm
from riddlesmith.accounts.models import Link, Role, Token, User, hash_secret
from riddlesmith.accounts.permissions import (
    AuthenticatedRequest,
    allow_anonymous,
    require_lead,
    require_member,
    require_reviewer,
)
from riddlesmith.accounts.resubmission import get_unsent_form
from riddlesmith.exceptions import ApplicationError


@allow_anonymous
@never_cache
def join_site(request: HttpRequest, secret: str) -> HttpResponse:
    """Create an account or reset a password through a single-use link, then sign the user in."""
    if link := Link.filter_unexpired().filter(secret_hash=hash_secret(secret)).first():
        data, new_user = request.POST or None, User(role=link.role)
        form = SetPasswordForm(link.user, data) if link.user else JoinForm(data, instance=new_user)
        if not form.is_valid():
            return render(request, "accounts/join.html", {"form": form, "link": link})
        if user := services.redeem_link(link, form.save):
            reset_failed_logins(username=user.username)
            login(request, user, settings.AUTHENTICATION_BACKENDS[-1])
            return redirect(settings.LOGIN_REDIRECT_URL)
    return render(request, "accounts/link_expired.html", status=410)


@allow_anonymous
@never_cache
def resubmit_form(request: HttpRequest, key: str) -> HttpResponse:
    """Show the input of a rejected POST; on confirmation, forward it to its original URL."""
    page_path = request.GET.get("page", "")
    if not (page_path.startswith("/") and url_has_allowed_host_and_scheme(page_path, None)):
        page_path = "/"
    if not (form := get_unsent_form(request, key)):
        if request.method == "GET" and not request.COOKIES:
            raise ApplicationError(_("The form was not sent. Allow cookies, then send it again."))
        return redirect(page_path)
    if request.method == "POST":
        return redirect(form["action"], preserve_request=True)
    return render(request, "accounts/resubmit.html", form | {"key": key, "page_path": page_path})


@require_member
def edit_account(request: AuthenticatedRequest) -> HttpResponse:
    """Show the user's account page, and change their password from a valid POST."""
    form = PasswordChangeForm(request.user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, _("Your password is changed."))
        return redirect("accounts:account")
    return render(request, "accounts/account.html", {"form": form, "token_form": TokenForm()})


@require_reviewer
@require_POST
@never_cache
def create_token(request: AuthenticatedRequest) -> HttpResponse:
    """Create an API token for the user, and show its secret once."""
    form = TokenForm(request.POST, instance=Token(user=request.user))
    if not form.is_valid():
        raise ApplicationError(_("Say in a few words what the token is for."))
    context = {"title": _("Your new token"), "secret": form.instance.issue_secret()}
    return render(request, "accounts/secret.html", context)


@require_member
@require_POST
def revoke_token(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Delete the user's API token `pk`, and redirect to the account page."""
    services.delete_token(request.user, pk)
    return redirect("accounts:account")


@require_lead
def list_members(request: AuthenticatedRequest) -> HttpResponse:
    """Show all user accounts, and the unexpired invitation and password reset URLs."""
    context = {
        "members": User.objects.order_by("-is_active", "joined_at"),
        "links": Link.filter_unexpired().select_related("user").order_by("-id"),
        "roles": Role.choices,
    }
    return render(request, "accounts/member_list.html", context)


def _render_link(request: HttpRequest, title: str, path: str) -> HttpResponse:
    """Render a page that shows a single-use invitation or password reset link as a full URL."""
    url = services.build_public_url(path, f"{request.scheme}://{request.get_host()}")
    return render(request, "accounts/secret.html", {"title": title, "secret": url, "is_link": True})


@require_lead
@require_POST
@never_cache
def invite_member(request: AuthenticatedRequest) -> HttpResponse:
    """Create and show a single-use link that registers an account with the posted role."""
    path = services.create_invitation(request.POST.get("role", ""), request.user)
    return _render_link(request, _("Invitation link"), path)


@require_lead
@require_POST
@never_cache
def reset_password(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Create and show a single-use password reset link for an active team member."""
    member = get_object_or_404(User, pk=pk, is_active=True)
    title = _("Password reset link for %(name)s") % {"name": member}
    return _render_link(request, title, services.create_reset_link(member, request.user))


@require_lead
@require_POST
def revoke_link(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Delete an invitation or password reset link, and redirect to the member list."""
    services.delete_link(pk)
    return redirect("accounts:member-list")


@require_lead
@require_POST
def edit_member(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Update a team member's role and active status from the POST data."""
    member = get_object_or_404(User, pk=pk)
    is_active = request.POST.get("active", str(int(member.is_active))) == "1"
    services.update_member(member, request.POST.get("role", member.role), is_active)
    messages.success(request, _("Saved."))
    has_lost_access = member == request.user and not member.is_lead
    return redirect(settings.LOGIN_REDIRECT_URL if has_lost_access else "accounts:member-list")
