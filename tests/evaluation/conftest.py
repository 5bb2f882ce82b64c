import pytest
from django.test import Client

from riddlesmith.accounts.models import Token
from tests.support.actions import import_rows, make_release
from tests.support.samples import generate_rows


@pytest.fixture
def release(db):
    """Freeze a release `v1` whose test split has 10 character, 6 teaser and 4 number items."""
    import_rows(generate_rows(100) + generate_rows(60, "teaser") + generate_rows(40, "number"))
    return make_release(include_unwritten=True)


@pytest.fixture
def api_client(reviewer):
    secret = Token(user=reviewer, name="tests").issue_secret()
    return Client(headers={"Authorization": f"Bearer {secret}"}, enforce_csrf_checks=True)
