import pytest

from tests.support.actions import import_rows
from tests.support.samples import FISH


@pytest.mark.parametrize(
    "path", ["/", "/riddles/", "/releases/", "/evaluate/solve/", "/evaluate/reproduce/"]
)
def test_page_offers_starter_set_to_lead_until_riddles_exist(path, lead_client, reviewer_client):
    assert "Load the starter set" in lead_client.get(path).text
    assert "Load the starter set" not in reviewer_client.get(path).text
    import_rows([FISH])
    assert "No riddles yet" not in lead_client.get(path).text
