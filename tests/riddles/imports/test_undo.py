from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from riddles.imports.undo import undo_import
from riddles.models import Collection, Import, Riddle
from riddles.releases.export import export_release_files
from riddles.releases.services import build_release, create_release
from riddles.services.riddles import deactivate_riddle, merge_riddle, record_locked_change
from riddlesmith.db import locks
from tests.riddles.helpers import FISH_AND_HORSE, edit_riddle, list_active_riddles, undo_report
from tests.support.actions import get_distractor_texts, get_riddle, import_rows, make_release
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, generate_rows

pytestmark = pytest.mark.django_db


def test_undo_deletes_new_riddles_and_reverts_merged_fields():
    import_rows([FISH])
    report = import_rows([FISH | {"distractors": FISH_OPTIONS}, HORSE])
    assert undo_report(report) == undo_report(report) == {"deleted": 1, "dropped": 0, "kept": 0}
    assert (list_active_riddles(), get_distractor_texts(FISH)) == (FISH_AND_HORSE[:1], [])
    assert import_rows([HORSE]).added == 1


def test_undo_preserves_releases_edits_and_later_imports(lead):
    first_report = import_rows(rows := generate_rows(40))
    release_files = export_release_files(release := make_release())
    with record_locked_change(get_riddle(rows[1]), lead, "drop", None) as recorder:
        deactivate_riddle(recorder)
    second_report = import_rows(rows[:1])
    assert undo_report(first_report) == {"deleted": 0, "dropped": 38, "kept": 1}
    assert len(list_active_riddles()) == 1 and export_release_files(release) == release_files
    assert import_rows(rows, riddle_type="other").added == 38 and len(list_active_riddles()) == 39
    assert undo_report(second_report)["kept"] == 1


def test_undo_applies_fields_of_remaining_import():
    first_report = import_rows([FISH | {"explanation": "错"}, HORSE])
    rows = [FISH | {"explanation": "对"}, HORSE | {"explanation": "玩具"}]
    second_report, third_report = import_rows(rows), import_rows(rows)
    undo_report(second_report)
    undo_report(first_report)
    assert [get_riddle(row).explanation for row in (FISH, HORSE)] == ["对", "玩具"]
    undo_report(third_report)
    assert list_active_riddles() == []


def test_undo_restores_riddle_merged_into_removed_riddle(lead):
    import_rows([FISH])
    report = import_rows([duplicate := FISH | {"question": "什么鱼不可以吃？"}])
    with record_locked_change(get_riddle(FISH), lead, "merge", None) as recorder:
        merge_riddle(recorder, get_riddle(duplicate))
    undo_report(report)
    assert list_active_riddles() == FISH_AND_HORSE[:1]


def test_reimport_reactivates_riddle_without_recording_merge(lead):
    report = import_rows([FISH])
    edit_riddle(get_riddle(FISH), lead, explanation="法器")
    undo_report(report)
    batch = Import.objects.get(pk=import_rows([FISH]).number)
    riddle = get_riddle(FISH)
    assert (riddle.state, riddle.explanation, riddle.batch) == ("active", "法器", batch)
    assert batch.filled == []


def test_undo_resumes_after_interruption():
    batch = Import.objects.get(pk=import_rows(generate_rows(600)).number)

    def raise_after_first_batch(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        undo_import(batch, None, raise_after_first_batch)
    assert Riddle.objects.count() == 100
    assert undo_import(batch, None) == {"deleted": 600, "dropped": 0, "kept": 0}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("operation", ["release", "import"])
def test_undo_is_rejected_while_collection_is_in_use(monkeypatch, operation):
    monkeypatch.setattr(locks, "DEFAULT_TIMEOUT_SECONDS", 0)
    report, errors = import_rows(generate_rows(40)), []

    def run_undo():
        try:
            undo_report(report)
        finally:
            connection.close()

    def undo_concurrently(stage, done, total):
        if not errors and not stage.startswith("Cleaning"):
            with ThreadPoolExecutor() as executor:
                errors.append(executor.submit(run_undo).exception())

    if operation == "release":
        release = create_release(Collection.get_by_name("main"), "v1")
        assert build_release(release, undo_concurrently, freeze=True).size == 40
    else:
        assert import_rows([FISH], progress=undo_concurrently).added == 1
    assert isinstance(errors[0], locks.LockTimeoutError)
    assert undo_report(report)["kept"] == 0 and len(list_active_riddles()) <= 1
