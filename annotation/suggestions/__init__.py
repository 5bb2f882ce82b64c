"""Distractor suggestions. The import is cheap: dictionaries load when a `Suggester` is created."""

from annotation.suggestions.records import CorpusRiddle, Suggestion
from annotation.suggestions.suggester import Suggester

__all__ = ["CorpusRiddle", "Suggester", "Suggestion"]
