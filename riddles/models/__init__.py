from riddles.models.imports import Import, Remark, Repeat, Undoing, Upload
from riddles.models.releases import ExclusionReason, Item, Release
from riddles.models.review import Change, Flag, OffensiveTerm
from riddles.models.riddles import Collection, Distractor, Riddle, RiddleType, Split
from riddles.models.summaries import Posting, SearchIndex, Tally

__all__ = [
    "Change", "Collection", "Distractor", "ExclusionReason", "Flag", "Import", "Item",
    "OffensiveTerm", "Posting", "Release", "Remark", "Repeat", "Riddle", "RiddleType",
    "SearchIndex", "Split", "Tally", "Undoing", "Upload",
]  # fmt: skip
