"""Helpers shared by the tests of the riddles app."""

from django.db.models import Sum

from riddles.imports.undo import undo_import
from riddles.models import Change, Import, Riddle, Tally
from riddles.services.counters import aggregate_counter_rows
from riddles.services.riddles import record_locked_change, update_riddle

FISH_AND_HORSE = [("什么鱼不能吃？", "木鱼"), ("什么马不会跑？", "木马")]


def list_active_riddles():
    riddles = Riddle.objects.filter(state="active").order_by("id")
    return list(riddles.values_list("question", "answer"))


def edit_riddle(riddle, user, **fields):
    with record_locked_change(riddle, user, Change.Action.EDIT, None) as recorder:
        update_riddle(recorder, **fields)
    return recorder.change


def undo_report(report, user=None):
    """Undo the import that returned `report`."""
    return undo_import(Import.objects.get(pk=report.number), user)


def run_at_stage(target_stage, action, max_calls=1):
    """Return a progress callback that simulates a concurrent user on entering `target_stage`."""
    previous_stage, call_count = "", 0

    def report_progress(stage, done, total):
        nonlocal previous_stage, call_count
        if stage == target_stage != previous_stage and call_count < max_calls:
            call_count += 1
            action()
        previous_stage = stage

    return report_progress


def assert_counters_match_riddles():
    rows = Tally.objects.values_list(*Tally.GROUP_FIELDS).annotate(*map(Sum, Tally.SUM_FIELDS))
    nonzero_rows = {row for row in rows if any(row[len(Tally.GROUP_FIELDS) :])}
    assert nonzero_rows == set(aggregate_counter_rows(Riddle.objects.all()))
