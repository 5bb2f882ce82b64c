import pytest

from crawler.sites import resolve_start_url
from riddlesmith.exceptions import ApplicationError


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["yuwenmi"], ("yuwenmi", "http://www.yuwenmi.com/my/")),
        (["yuwenmi", "https://example.org"], ("yuwenmi", "https://example.org/my/")),
        (["http://cmiyu.com/zmmy/#top"], ("cmiyu", "http://cmiyu.com/zmmy/")),
        ([" example.org "], ("any", "http://example.org/")),
    ],
)
def test_resolve_start_url_returns_spider_and_normalized_url(arguments, expected):
    assert resolve_start_url(*arguments) == expected


@pytest.mark.parametrize(
    "url",
    ["", "unknown", "ftp://example.org", "http://[", "http://a:b@example.org", "example.org:0"],
)
def test_resolve_start_url_rejects_invalid_url(url):
    with pytest.raises(ApplicationError, match="starts with http://"):
        resolve_start_url(url)
