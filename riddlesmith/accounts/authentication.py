"""Token authentication and permissions for the REST API."""

from typing import Any, override

from django.utils.translation import gettext as _
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from riddlesmith.accounts.models import Token, User, hash_secret


class TokenAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    @override
    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        """Return the active user and token for a bearer key, or raise `AuthenticationFailed`."""
        tokens = Token.objects.filter(user__is_active=True).select_related("user")
        if not (token := tokens.filter(secret_hash=hash_secret(key)).first()):
            raise exceptions.AuthenticationFailed(_("This token is unknown or was revoked."))
        return token.user, token


class IsReviewer(permissions.BasePermission):
    @override
    def has_permission(self, request: Request, view: Any) -> bool:
        """Allow the request only if its user is active and has the reviewer role or higher."""
        return isinstance(request.user, User) and request.user.is_reviewer
