"""The plan of an import: its rows, deduplicated against each other and the stored riddles."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from itertools import batched, chain

from django.db.models import Max, Q
from django.utils.translation import gettext as _

from riddles.imports import flags as import_flags
from riddles.imports.normalization import NormalizedRow
from riddles.imports.report import ImportReport, get_row_position
from riddles.models import Change, Collection, Flag, Import, OffensiveTerm, Remark, Repeat, Riddle
from riddles.services import flags as flag_services
from riddles.services.counters import aggregate_counter_rows, track_counters, update_counters
from riddles.services.history import MANUAL_CHANGES, InMemoryRecorder, record_change
from riddles.services.merge import MERGEABLE_FIELDS, list_identities, merge_fields
from riddles.text.normalization import compute_digest
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import BATCH_SIZE, StagingTable
from riddlesmith.progress import ProgressCallback, track_progress

Action, State = Change.Action, Riddle.State
_REIMPORTED_FIELDS = ("type", "source", "received", *MERGEABLE_FIELDS)
_FIRST_TEMPORARY_ID = 1 << 60  # Unsaved riddles have ids above those of all stored riddles.


class ImportPlan(ExitStack):
    """An import's writes, staged in temporary tables so that the collection is locked briefly.

    Call `stage_rows` without a lock. Then lock the collection and, unless the plan `is_stale`,
    call `write_rows`.
    """

    def __init__(self, collection_name: str, actor: User | None, report: ImportReport) -> None:
        super().__init__()
        self.collection_name, self.actor, self.report = collection_name, actor, report
        self.import_states = self._list_import_states()
        self.collection = Collection.objects.filter(name=collection_name).first()
        self.stored_riddles = Riddle.objects.filter(collection=self.collection)
        self.term_matcher = OffensiveTerm.build_matcher()
        self.new_rows: dict[int, NormalizedRow] = {}  # by temporary id
        self.updates: dict[int, tuple[int, str]] = {}  # id: (version that was read, new split)
        self.manually_edited_ids: set[int] = set()
        self.restored_ids: set[int] = set()
        self.flags: list[Flag] = []

    def _list_import_states(self) -> list[tuple[int, ...]]:
        """Return a snapshot of the collection's finished imports, to detect concurrent changes.

        Each row has an import's id and how many riddles its undo deleted, deactivated and kept.
        """
        imports = Import.objects.filter(collection__name=self.collection_name, report__isnull=False)
        undo_counts = ("undoing__deleted", "undoing__dropped", "undoing__kept")
        return list(imports.order_by("id").values_list("id", *undo_counts))

    def is_stale(self) -> bool:
        """Return whether another import was stored or undone since this one began preparation."""
        return self.import_states != self._list_import_states()

    def stage_rows(self, rows: Sequence[NormalizedRow], progress: ProgressCallback) -> None:
        """Deduplicate and check `rows`; record the results in temporary tables and the report."""
        self.riddle_table, self.repeat_table, self.remark_table, self.change_table = (
            self.enter_context(StagingTable(model)) for model in (Riddle, Repeat, Remark, Change)
        )
        updated_fields = ("state", "version", *_REIMPORTED_FIELDS, *Riddle.DERIVED_FIELDS)
        self.update_table = self.enter_context(StagingTable(Riddle, updated_fields))
        groups: dict[str, list[NormalizedRow]] = defaultdict(list)
        for pk, row in enumerate(rows, _FIRST_TEMPORARY_ID):
            row.riddle.pk = pk
            groups[row.riddle.question_digest].append(row)
        # Duplicates have the same question, so only a few stored riddles are in memory at a time.
        stage = _("Finding duplicates")
        for group_chunk in batched(track_progress([*groups.values()], stage, progress), 400):
            self._deduplicate_rows(list(chain.from_iterable(group_chunk)))
        del groups
        new_rows = [row for row in rows if row.riddle.pk in self.new_rows]
        self.report.added += len(new_rows)
        self._assign_uids(row.riddle for row in new_rows)
        self._build_flags(new_rows, progress)
        for chunk in batched(track_progress(new_rows, _("Storing"), progress), BATCH_SIZE):
            self.riddle_table.add_rows([row.riddle for row in chunk])
        self.report.notes.sort(key=get_row_position)
        for remarks in batched(self.report.iter_remarks(), BATCH_SIZE):
            self.remark_table.add_rows(remarks)

    def _load_candidates(self, rows: Sequence[NormalizedRow]) -> list[Riddle]:
        """List the collection's existing riddles that the `rows` being imported may duplicate.

        A riddle matches by its current question, or by the text with which it was first imported.
        """
        if not (self.collection and self.import_states):
            return []
        matches: dict[int, Riddle] = {}
        for chunk in batched((row.riddle for row in rows), BATCH_SIZE):
            condition = Q(question_digest__in=[riddle.question_digest for riddle in chunk])
            condition |= Q(imported_identity__in=[riddle.identity for riddle in chunk])
            matches |= {riddle.pk: riddle for riddle in Riddle.objects.filter(condition)}
        candidates = [r for r in matches.values() if r.collection_id == self.collection.pk]
        # Active riddles sort last, so that they take precedence over those merged into them.
        return sorted(candidates, key=lambda riddle: (riddle.state == State.ACTIVE, -riddle.pk))

    def _deduplicate_rows(self, rows: Sequence[NormalizedRow]) -> None:
        """Record each row as a new riddle, a duplicate to merge, or a riddle to reactivate."""
        stored, new_riddles, repeats = self._load_candidates(rows), list[Riddle](), list[Repeat]()
        by_identity = {key: r for r in stored for key in (r.imported_identity, *list_identities(r))}
        unchanged = (riddle for riddle in stored if riddle.pk not in self.updates)
        recorders = {riddle.pk: InMemoryRecorder(riddle, self.actor) for riddle in unchanged}
        for ids in batched((riddle.pk for riddle in stored), BATCH_SIZE):
            changes = MANUAL_CHANGES.filter(riddle__in=ids)
            self.manually_edited_ids.update(changes.values_list("riddle", flat=True))
        for row in rows:
            identities = list_identities(row.riddle)
            original = next((by_identity[key] for key in identities if key in by_identity), None)
            if original is None:
                by_identity |= dict.fromkeys(identities, row.riddle)
                self.new_rows[row.riddle.pk] = row
                new_riddles.append(row.riddle)
                for note in row.notes:
                    self.report.add_note(row, "mended", note)
                continue
            fields = {name: getattr(row.riddle, name) for name in _REIMPORTED_FIELDS}
            recorder = recorders.get(original.pk)
            if recorder and original.state == State.UNDONE:
                is_edited = original.pk in self.manually_edited_ids
                recorder.set_fields(original, state=State.ACTIVE, **({} if is_edited else fields))
                self.restored_ids.add(original.pk)
                self.report.added += 1
                continue
            if original.pk < _FIRST_TEMPORARY_ID:
                repeats.append(Repeat(riddle_id=original.pk, fields=fields))
            self._merge_duplicate(original, row, recorder)
        self.repeat_table.add_rows(repeats)
        self._stage_updates(recorders.values())
        active_riddles = sorted((r for r in stored if r.state == State.ACTIVE), key=lambda r: r.pk)
        self.flags += flag_services.build_contradiction_flags([*active_riddles, *new_riddles])

    def _merge_duplicate(
        self, original: Riddle, row: NormalizedRow, recorder: InMemoryRecorder | None
    ) -> None:
        """Report a row as a duplicate, and fill the original riddle's missing fields from it."""
        self.report.duplicates += 1
        reason = _("The same riddle as %(source)s.") % {"source": original.source}
        if (split := original.stated_split) and row.riddle.stated_split not in ("", split):
            reason += " " + _("It stays in the split %(split)s.") % {"split": split}
        self.report.add_note(row, "duplicate", reason)
        # A second import must not restore what users have removed or changed.
        names = ("stated_split",) if original.pk in self.manually_edited_ids else MERGEABLE_FIELDS
        if fields := merge_fields(original, row.riddle, names):
            (recorder or InMemoryRecorder(original, None)).set_fields(original, **deepcopy(fields))

    def _stage_updates(self, all_recorders: Iterable[InMemoryRecorder]) -> None:
        """Add the modified stored riddles and their history records to the staging tables."""
        recorders = [r for r in all_recorders if r.riddle.version != r.initial_version]
        for recorder in recorders:
            riddle = recorder.riddle
            self.updates[riddle.pk] = (recorder.initial_version, riddle.stated_split)
            if riddle.state == State.ACTIVE:  # The duplicate may have added offensive text.
                self.flags += flag_services.build_offensive_flags(riddle, self.term_matcher)
        self.update_table.add_rows([recorder.riddle for recorder in recorders])
        self.change_table.add_rows([recorder.change for recorder in recorders])

    def _assign_uids(self, riddles: Iterable[Riddle]) -> None:
        """Keep each riddle's imported id if it is unused, or else derive one from its text."""
        used_uids = set(self.stored_riddles.values_list("uid", flat=True) if self.new_rows else ())
        for riddle in riddles:
            if not riddle.uid or riddle.uid in used_uids:
                riddle.uid = riddle.identity
            while riddle.uid in used_uids:
                riddle.uid = compute_digest(riddle.uid)
            used_uids.add(riddle.uid)

    def _build_flags(self, rows: Sequence[NormalizedRow], progress: ProgressCallback) -> None:
        """Run the automatic checks on the new riddles, and collect the resulting review flags."""
        flags: list[Flag] = []
        for row in track_progress(rows, _("Running checks"), progress):
            flags += flag_services.build_error_flags(row.riddle)
            flags += import_flags.build_date_flags(row.riddle, row.dates)
            flags += flag_services.build_offensive_flags(row.riddle, self.term_matcher)
        flags += import_flags.build_truncation_flags(rows)
        flags += [*import_flags.build_type_flags(rows), *self.flags]
        new_riddles = [row.riddle for row in rows]
        flags += import_flags.build_near_duplicate_flags(self.stored_riddles, new_riddles)
        self.flags = list({(flag.riddle_id, flag.evidence): flag for flag in flags}.values())
        for flag in self.flags:
            if flagged_row := self.new_rows.get(flag.riddle_id):
                self.report.flagged += 1
                self.report.add_note(flagged_row, "flagged", flag.message)

    def write_rows(self, batch: Import, collection: Collection) -> None:
        """Write an import's prepared riddles, duplicates, updates and flags to the database.

        It runs in a transaction that locks the collection.
        """
        self.riddle_table.insert_into_target(collection_id=collection.pk, batch_id=batch.pk)
        update_counters((), aggregate_counter_rows(batch.riddles.all()))
        self.repeat_table.insert_into_target(batch_id=batch.pk)
        if self.updates:
            self._write_updates(batch, collection)
        flag_ids = {pk for flag in self.flags for pk in (flag.riddle_id, flag.other_id or 0)}
        temporary_ids = {self.new_rows[pk].riddle.uid: pk for pk in flag_ids if pk in self.new_rows}
        stored_ids: dict[int, int] = {}
        for uids in batched(temporary_ids, BATCH_SIZE):
            rows = collection.riddles.filter(uid__in=uids).values_list("uid", "id")
            stored_ids |= {temporary_ids[uid]: pk for uid, pk in rows}
        for flag in self.flags:
            flag.riddle_id = stored_ids.get(flag.riddle_id, flag.riddle_id)
            flag.other_id = stored_ids.get(flag.other_id or 0, flag.other_id)
        flag_services.save_new_flags(self.flags)

    def _write_updates(self, batch: Import, collection: Collection) -> None:
        """Apply an import's changes to existing riddles from its temporary table, undoably.

        A riddle that was edited after staging receives only a missing split.
        """
        riddles = Riddle.objects.filter(pk__in=self.update_table.id_subquery)
        versions = riddles.select_for_update(no_key=True).values_list("id", "version")
        conflict_ids = [pk for pk, version in versions if version != self.updates[pk][0]]
        self.update_table.remove_rows("id", conflict_ids)
        self.change_table.remove_rows("riddle_id", conflict_ids)
        with track_counters(riddles):
            self.update_table.update_target()
        restored_ids = self.restored_ids.difference(conflict_ids)
        for ids in batched(restored_ids, BATCH_SIZE):
            Riddle.objects.filter(pk__in=ids).update(batch=batch)
        last_change_id = Change.objects.aggregate(max_id=Max("id", default=0))["max_id"]
        self.change_table.insert_into_target()
        for pk in conflict_ids:  # A riddle that was edited after staging gets only a split.
            with record_change(pk, self.actor, Action.IMPORT) as recorder:
                split = recorder.riddle.stated_split or self.updates[pk][1]
                recorder.set_fields(recorder.riddle, stated_split=split)
        changes = Change.objects.filter(
            id__gt=last_change_id, action=Action.IMPORT, riddle__collection=collection
        )
        pairs = changes.order_by("id").values_list("id", "riddle")
        batch.filled = [pk for pk, riddle_id in pairs if riddle_id not in restored_ids]
