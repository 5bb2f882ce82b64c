import time
from email.utils import formatdate

import pytest

from crawler.middlewares import parse_retry_after


def test_parse_retry_after_accepts_http_date():
    assert 90 < parse_retry_after(formatdate(time.time() + 100, usegmt=True).encode()) <= 100


@pytest.mark.parametrize(("header", "expected"), [(b"7", 7), (None, 0), (b"soon", 0), (b"-1", 0)])
def test_parse_retry_after_returns_seconds_or_zero(header, expected):
    assert parse_retry_after(header) == expected
