import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

pytestmark = pytest.mark.django_db
HUGE_ID = "9" * 25


def iter_routes(patterns, prefix="/"):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from iter_routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def test_huge_id_is_not_found_on_every_route(lead, make_client):
    client = make_client(lead)
    routes = [route for route in iter_routes(get_resolver().url_patterns) if "<int:" in route]
    paths = [re.sub("<slug:.*?>", "x", re.sub("<int:.*?>", HUGE_ID, route)) for route in routes]
    paths += [f"/api/{name}/{HUGE_ID}/" for name in ("jobs", "releases", "experiments")]
    assert len(paths) > 50
    assert {path for path in paths if client.get(path).status_code != 404} == set()


@pytest.mark.parametrize(("path", "key"), [("/api/jobs/", "detail"), ("/write/submit/", "error")])
@pytest.mark.parametrize("body", [rb'{"solver": "\ud800"}', rb'{"\udfff": 1}', b'["\xed\xa0\x80"]'])
def test_lone_surrogate_is_rejected(lead, make_client, path, key, body):
    response = make_client(lead).post(path, body, "application/json")
    assert response.status_code == 400 and "surrogate" in response.json()[key]


def test_htmx_fragment_is_never_cached_as_its_page(lead, make_client):
    client = make_client(lead)
    fragment = client.get("/riddles/", headers={"HX-Request": "true", "HX-Target": "results"})
    assert "no-store" in fragment["Cache-Control"]
    assert "HX-Request" in client.get("/riddles/")["Vary"]


@pytest.mark.parametrize(("fetch_site", "status"), [("same-origin", 302), ("cross-site", 403)])
def test_tunnel_origin_passes_csrf_check_only_from_own_page(fetch_site, status):
    client = Client(enforce_csrf_checks=True)
    client.get("/login/")
    data = {"language": "en", "csrfmiddlewaretoken": client.cookies["csrftoken"].value}
    headers = {"Origin": "https://tunnel.example", "Sec-Fetch-Site": fetch_site}
    assert client.post("/language/", data, headers=headers).status_code == status


def test_unknown_host_names_the_setting(client):
    response = client.get("/login/", headers={"Host": "tunnel.example"})
    assert response.status_code == 400 and "RIDDLESMITH_URL" in response.text
