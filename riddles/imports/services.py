"""The import service: normalize all rows, merge duplicates, and store the result atomically."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from django.db import transaction

from riddles.imports.deduplication import ImportPlan
from riddles.imports.normalization import normalize_table
from riddles.imports.readers.dispatch import Layouts, read_tables
from riddles.imports.report import ImportReport
from riddles.imports.sources import SourceFile, Table
from riddles.models import Collection, Import
from riddles.services.search import get_or_enqueue_index
from riddles.signals import riddles_imported
from riddles.validators import validate_name
from riddlesmith.db.locks import lock_collection
from riddlesmith.progress import ProgressCallback, ignore_progress


def import_riddles(
    files: Sequence[SourceFile], collection: str, *, layouts: Layouts | None = None, **options: Any
) -> ImportReport:
    """Parse files, import their riddles into a collection, and return the import report.

    `layouts` overrides each table's column names and header; `options` go to `import_tables`.
    """
    tables = [table for file in files for table in read_tables(file, layouts)]
    return import_tables(tables, collection, title=", ".join(f.name for f in files), **options)


def import_tables(
    tables: Iterable[Table],
    collection: str,
    *,
    title: str = "",
    riddle_type: str = "",
    split: str = "",
    dry_run: bool = False,
    batch: Import | None = None,
    progress: ProgressCallback = ignore_progress,
) -> ImportReport:
    """Store the valid rows of all tables in one transaction, and report on every row.

    The tables' row lists are emptied, and a new collection is created unless no row is valid.
    `riddle_type` and `split` apply to rows that have none; "" infers the type, or assigns no split.
    `batch` is the Import of an upload or crawl, which is stored at most once; without it, an Import
    named `title` is created. Raise ApplicationError if a table's layout is ambiguous.
    """
    validate_name(collection)
    rows, rejections = [], []
    for table in tables:
        table_rows, table_rejections = normalize_table(table, riddle_type, split, progress)
        rows += table_rows
        rejections += table_rejections
    read_count = len(rows) + len(rejections)
    existing = Collection.objects.filter(name=collection).first()
    collection_id = (batch and batch.collection_id) or (existing and existing.pk)
    with lock_collection(collection_id, progress) if collection_id else nullcontext():
        if batch and batch.collection_id:  # It may have been renamed while the rows were read.
            collection = Collection.objects.get(pk=batch.collection_id).name
        while True:
            report = ImportReport(read=read_count, rejected=len(rejections), problems=rejections)
            with ImportPlan(collection, batch.created_by if batch else None, report) as plan:
                plan.stage_rows(rows, progress)
                if result := report if dry_run else _commit_plan(plan, batch, title):
                    return result


@transaction.atomic
def _commit_plan(plan: ImportPlan, batch: Import | None, title: str) -> ImportReport | None:
    """Copy an import from its temporary tables to the real ones, and return its report.

    Return None if another import has invalidated its duplicate detection in the meantime.
    """
    report, name = plan.report, plan.collection_name
    if report.added:
        Collection.objects.get_or_create(name=name)
    if collection := Collection.objects.filter(name=name).first():
        collection.acquire_lock()
    if batch and (stored_batch := Import.objects.get(pk=batch.pk)).report:
        return ImportReport.from_import(stored_batch)
    if plan.is_stale():
        return None
    batch = batch or Import.objects.create(title=title, asked={"collection": name})
    plan.remark_table.insert_into_target(batch_id=batch.pk)
    if collection:
        plan.write_rows(batch, collection)
    report.number = batch.pk
    batch.collection, batch.report, batch.preview = collection, report.counts, None
    batch.save()
    batch.uploads.all().delete()
    if collection:
        get_or_enqueue_index(collection)
    if report.added:
        riddles_imported.send(Import, batch=batch, collection=collection)
    return report
