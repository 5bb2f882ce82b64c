import pytest

from riddlesmith.public_url import parse_public_url


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", ""),
        (" HTTPS://Lab.Example:443/ ", "https://lab.example"),
        ("http://lab.example:8000", "http://lab.example:8000"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
        ("https://谜语.example", "https://xn--2e3apd.example"),
    ],
)
def test_parse_public_url_returns_origin(value, expected):
    assert parse_public_url(value) == expected


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("lab.example:8000/app", "Use https://lab.example:8000 or"),
        ("https://lab.example/riddles/", "Use https://lab.example."),
        ("ftp://lab.example", "expected https://HOST"),
        ("https://lab.example:port", "Port"),
    ],
)
def test_parse_public_url_says_what_to_change(value, advice):
    with pytest.raises(SystemExit, match="Invalid RIDDLESMITH_URL") as error:
        parse_public_url(value)
    assert advice in str(error.value)
