"""The redirect to HTTPS behind proxies that report no scheme, or the wrong one."""

import pytest

PUBLIC_URL = "https://testserver"
pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def require_https(settings):
    settings.PUBLIC_URL, settings.SECURE_SSL_REDIRECT = PUBLIC_URL, True
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    settings.SECURE_HSTS_SECONDS = 60


@pytest.mark.parametrize("headers", [{}, {"X-Forwarded-Proto": "http"}])
def test_redirect_does_not_loop(client, headers):
    assert [client.get("/login/", headers=headers).status_code for _ in range(2)] == [301, 200]


def test_post_from_https_page_is_not_redirected_without_cookie(client):
    assert client.post("/login/", headers={"Origin": PUBLIC_URL}).status_code == 200
    assert client.post("/login/", headers={"Origin": "http://testserver"}).status_code == 301
