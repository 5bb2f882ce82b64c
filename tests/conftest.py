"""Hypothesis profiles, and the user and data fixtures that all tests share."""

import pytest
from django.test import Client
from hypothesis import HealthCheck, settings

from riddlesmith.accounts.models import Role, User
from tests.support.samples import SHARED_DIRECTORY

pytest.register_assert_rewrite("tests.support.actions", "tests.support.live_site")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=10_000
)
settings.load_profile("seeded")


@pytest.fixture
def lead(db):
    return User.objects.create(username="lead", role=Role.LEAD)


@pytest.fixture
def reviewer(db):
    return User.objects.create(username="reviewer", role=Role.REVIEWER)


@pytest.fixture
def annotator(db):
    return User.objects.create(username="ann")


@pytest.fixture
def other_annotator(db):
    return User.objects.create(username="ben")


@pytest.fixture
def make_client(db):
    """Provide a function that returns a test client signed in as the given user."""

    def create_client(user):
        client = Client()
        client.force_login(user, "riddlesmith.accounts.sessions.ModelBackend")
        return client

    return create_client


@pytest.fixture(scope="session")
def mdriddle_paths():
    paths = sorted((SHARED_DIRECTORY / "data" / "mdriddle").glob("*.xlsx"))
    if not paths:
        pytest.skip("MDRiddle is not in ../shared/data. It has no licence, so it is not committed.")
    return paths
