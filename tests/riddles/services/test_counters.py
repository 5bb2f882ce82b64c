from riddles.models import Riddle, Tally
from riddles.services.flags import raise_flag
from riddles.services.history import undo_change
from tests.riddles.helpers import assert_counters_match_riddles, edit_riddle, undo_report
from tests.support.actions import get_riddle, import_rows
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, generate_rows


def test_counters_track_all_changes_and_are_compacted(lead):
    first_report = import_rows([*generate_rows(20), FISH])
    second_report = import_rows([FISH | {"distractors": FISH_OPTIONS}, HORSE])
    raise_flag(get_riddle(HORSE).pk, lead, "unsuitable")
    for riddle_type in ["other", "number"] * 30:
        change = edit_riddle(Riddle.objects.earliest("id"), lead, type=riddle_type)
    undo_change(change, lead)
    assert_counters_match_riddles()
    assert Tally.objects.count() < 60
    for report in (second_report, first_report):
        undo_report(report, lead)
        assert_counters_match_riddles()
    import_rows([HORSE])
    assert_counters_match_riddles()
