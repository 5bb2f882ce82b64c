import pytest


@pytest.fixture
def annotator_client(annotator, make_client):
    return make_client(annotator)


@pytest.fixture
def other_annotator_client(other_annotator, make_client):
    return make_client(other_annotator)


@pytest.fixture
def reviewer_client(reviewer, make_client):
    return make_client(reviewer)


@pytest.fixture
def lead_client(lead, make_client):
    return make_client(lead)
