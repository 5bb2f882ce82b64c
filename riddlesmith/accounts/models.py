import hashlib
import secrets
from datetime import timedelta
from typing import ClassVar, Self

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    """User roles in ascending order; each includes the permissions of those before it."""

    ANNOTATOR = "annotator", _("Annotator")
    REVIEWER = "reviewer", _("Reviewer")
    LEAD = "lead", _("Lead")


_ROLE_RANKS = {role: rank for rank, role in enumerate(Role.values)}


class User(AbstractBaseUser):
    username = models.CharField(
        _("name"), max_length=60, unique=True, validators=[UnicodeUsernameValidator()]
    )
    role = models.CharField(max_length=12, choices=Role, default=Role.ANNOTATOR)
    is_active = models.BooleanField(default=True)
    joined_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()
    USERNAME_FIELD = "username"

    def has_role(self, role: str) -> bool:
        """Return whether the user is active and has `role` or a higher one."""
        return self.is_active and _ROLE_RANKS[self.role] >= _ROLE_RANKS[role]

    @property
    def is_reviewer(self) -> bool:
        """Whether the user is active and has the reviewer role or the higher lead role."""
        return self.has_role(Role.REVIEWER)

    @property
    def is_lead(self) -> bool:
        """Whether the user is active and has the lead role, which administers the site."""
        return self.has_role(Role.LEAD)

    def is_only_member(self) -> bool:
        """Return whether the site has no other active user."""
        return not User.objects.filter(is_active=True).exclude(pk=self.pk).exists()

    is_staff = is_lead  # Django's admin requires this attribute and the next two methods.

    def has_perm(self, perm: str, obj: object = None) -> bool:
        """Grant every Django permission to team leads, and none to other users."""
        return self.is_lead

    def has_module_perms(self, app_label: str) -> bool:
        """Grant access to every app in Django's admin to team leads only."""
        return self.is_lead


def hash_secret(secret: str) -> str:
    """Return the hexadecimal SHA-256 digest of an API token or single-use link secret."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Secret(models.Model):
    """A random credential of which only the hash is stored."""

    secret_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def issue_secret(self) -> str:
        """Generate a secret, save this row with its hash, and return the plain text."""
        secret = secrets.token_urlsafe(32)
        self.secret_hash = hash_secret(secret)
        self.save()
        return secret


class Link(Secret):
    """A single-use link that creates an account with `role` or resets the password of `user`."""

    role = models.CharField(max_length=12, choices=Role, blank=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    created_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")

    @classmethod
    def filter_unexpired(cls) -> models.QuerySet[Link]:
        """Return the invitation and password reset links created in the last seven days."""
        return cls.objects.filter(created_at__gt=timezone.now() - timedelta(days=7))


class Token(Secret):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(_("What it is for"), max_length=60)


class SiteKey(models.Model):
    """The single row that stores the SECRET_KEY shared by all web servers."""

    value = models.TextField()
