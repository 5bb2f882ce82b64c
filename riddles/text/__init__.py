"""Parsing, normalization and classification of riddle text, independent of Django."""


def gettext_noop(message: str) -> str:
    """Mark `message` for the translation catalogue; the code that displays it translates it."""
    return message
