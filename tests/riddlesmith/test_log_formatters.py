import logging

import pytest

from riddlesmith.log_formatters import RedactingFormatter

SECRET = "s3cr3t-_s3cr3t-_s3cr3t"


@pytest.mark.parametrize(
    "template",
    [
        "Service Unavailable: /quiz/{}/report/",
        "Forbidden: /join/{}/",
        "Cannot connect to redis://:{}@redis:6379/0",
        "postgresql://lab:{}@db/lab is unavailable",
        "{{'Authorization': 'Bearer {}'}}",
    ],
)
def test_formatter_redacts_secret_in_message_and_traceback(template):
    error = ValueError(template.format(SECRET))
    record = logging.makeLogRecord({"msg": str(error), "exc_info": (ValueError, error, None)})
    assert RedactingFormatter().format(record).count(template.format("…")) == 2


def test_formatter_preserves_urls_without_secrets():
    message = "http://127.0.0.1:8000/quiz/gone/ templates/annotation/quiz/riddle.html"
    assert RedactingFormatter().format(logging.makeLogRecord({"msg": message})) == message
