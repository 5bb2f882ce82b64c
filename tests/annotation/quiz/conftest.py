import pytest

from tests.annotation.quiz.helpers import post_study
from tests.support.actions import import_rows, make_release
from tests.support.samples import generate_rows


@pytest.fixture
def release(db):
    """Provide a frozen release whose test split has 20 character, 6 teaser and 3 number items."""
    characters = generate_rows(200, explanation="解释")
    import_rows(characters + generate_rows(60, "teaser") + generate_rows(30, "number"))
    return make_release(include_unwritten=True)


@pytest.fixture
def create_study(lead_client, release):
    return lambda **fields: post_study(lead_client, release, **fields)
