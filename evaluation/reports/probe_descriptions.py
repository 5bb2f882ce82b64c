"""Translated descriptions of probes, and remedies for the leaks that they find."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from riddles.models import Release
from riddles.probes.runner import HIGHEST, LOWEST, NOT_HIGHEST, NOT_LOWEST
from riddles.splits import TRAIN

PROBE_TITLES = {
    "frequency": _("Answer frequency"),
    "length": _("Length"),
    "position": _("Position"),
    "rarity": _("Character rarity"),
    "punctuation": _("Brackets and punctuation"),
    "odd_one_out": _("The odd one out"),
    "most_alike": _("Most like the others"),
    "classifier": _("A classifier on options alone"),
    "shared_characters": _("Characters shared with the question"),
    "shared_components": _("Components shared with the question"),
    "hint_fit": _("Fit to the hint"),
}
_FEATURE_DESCRIPTIONS = {
    "frequency": _("how often it was an answer in training"),
    "length": _("its length"),
    "rarity": _("how rare its characters are"),
    "marks": _("its punctuation marks"),
    "brackets": _("its brackets and quotation marks"),
    "letters": _("its digits and Latin letters"),
    "oddness": _("how far its length and form stand from the others'"),
    "likeness": _("how alike it is to the other options"),
    "shared": _("how much it shares with the other options"),
    "classifier": _("a classifier's score"),
    "characters": _("the characters that it shares with the question"),
    "share of characters": _("the part of its characters that the question has"),
    "components": _("the components that it shares with the question"),
    "share of components": _("the part of its components that the question has"),
    "hint": _("whether it is of the class that the hint asks for"),
}
_RULE_DESCRIPTIONS = {
    HIGHEST: _("Pick the option that ranks highest by %(cue)s."),
    LOWEST: _("Pick the option that ranks lowest by %(cue)s."),
    NOT_HIGHEST: _("Guess, but never the option that ranks highest by %(cue)s."),
    NOT_LOWEST: _("Guess, but never the option that ranks lowest by %(cue)s."),
}


def describe_selection_rule(feature: str, rule: str) -> str:
    """Describe guessing by an option `feature` and `rule`, such as picking the longest option."""
    position = gettext("whether it is at position %(position)s") % {"position": feature.split()[-1]}
    return str(_RULE_DESCRIPTIONS[rule] % {"cue": _FEATURE_DESCRIPTIONS.get(feature, position)})


def _get_remedy(result: Mapping[str, Any], release: Release) -> str:
    """Return advice for a riddle type whose answers the heuristic in `result` can guess.

    The advice depends on the release's distractor mode and options for that type.
    """
    mode = release.get_type_mode(result["type"])
    if result["splits"] == TRAIN:
        return gettext("This type has no held-out items. Rewrite its distractors, or add riddles.")
    if result["name"] == "hint_fit":
        return gettext("Rewrite the distractors that do not fit their hint.")
    if mode == Release.Mode.KEEP and result["blind"]:
        return gettext(
            "Make a balanced release with --resplit: it balances sampled options, and holds out "
            "the riddles whose written options reveal nothing."
        )
    summary = release.selection.get(result["type"], {})
    if result["blind"] and summary.get("padded"):
        return gettext("Sampled options stand out beside written ones. Write more distractors.")
    if summary.get("method") == "blind_probes" or (result["blind"] and not summary):
        return gettext(
            "Rewrite distractors, or select the held-out items anew with --resplit, unless their "
            "rows state their splits."
        )
    if not result["blind"] and mode != Release.Mode.HARD:
        return gettext("A hard release brings this within a few points of chance.")
    return gettext(
        "The sampled options are as even as this collection's answers allow. "
        "Add riddles with other answers, or write distractors."
    )


def describe_probe_result(result: Mapping[str, Any], release: Release) -> dict[str, Any]:
    """Add a title, an explanation and any needed fix to an answer-guessing heuristic's result."""
    return {
        **result,
        "title": str(PROBE_TITLES[result["name"]]),
        "explanation": describe_selection_rule(result["cue"], result["way"]),
        "remedy": _get_remedy(result, release) if result["leak"] else "",
    }
