"""Bulk reads and writes that use little memory and hold the write lock briefly.

SQLite allows one writer at a time. A long operation therefore either collects its rows in a
`StagingTable` and copies them in one statement, or, if it is resumable, writes in short batches.
"""

import gc
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from itertools import batched, chain
from operator import attrgetter, call
from typing import Any, Self

from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from django.db import Error as DatabaseError
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.deletion import get_candidate_relations_to_delete
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast
from pydantic_core import from_json, to_json

from riddlesmith.progress import ProgressCallback

BATCH_SIZE = 500  # rows per SQL statement
_VALUE_CACHE_SIZE = 1 << 13  # distinct values per column
_WRITE_SECONDS, _PAUSE_SECONDS = 0.4, 0.11  # A blocked SQLite writer retries every 0.1 s.
_GC_THRESHOLD = 100_000  # allocations between collections of the youngest generation
_LARGE_ROW_COUNT = 5000  # Above it, SQLite gets a larger cache and PostgreSQL new statistics.


@contextmanager
def limit_garbage_collection() -> Iterator[None]:
    """Collect only the youngest generation, and rarely, while many long-lived rows are created.

    Without this, building a release of 18,000 riddles takes 12% longer: 1.2 s of GC, not 0.3 s.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_GC_THRESHOLD, 1 << 30)
    try:
        yield
    finally:
        if thresholds[0] != _GC_THRESHOLD:  # Otherwise another caller restores them.
            gc.set_threshold(*thresholds)


def drain_list[T](items: list[T]) -> Iterator[T]:
    """Yield `items` in order while removing them from the list, so that each can be freed."""
    items.reverse()
    while items:
        yield items.pop()


def stream_values(rows: models.QuerySet[Any], *names: str) -> Iterator[tuple[Any, ...]]:
    """Stream `rows.values_list(*names)`, sharing one object among equal values.

    Do not mutate the values. Do not write to the database, or report progress, before the iterator
    is exhausted: SQLite would reject the write.
    """
    is_json = {n: isinstance(rows.model._meta.get_field(n), models.JSONField) for n in names}
    columns = [Cast(name, models.TextField()) if is_json[name] else name for name in names]
    cache = lru_cache(_VALUE_CACHE_SIZE)
    decoders = [cache(from_json if is_json[name] else lambda value: value) for name in names]
    for row in rows.values_list(*columns).iterator(2000):
        yield tuple(map(call, decoders, row, strict=True))


def stream_instances[M: models.Model](rows: models.QuerySet[M], *deferred: str) -> Iterator[M]:
    """Stream the instances of `rows.defer(*deferred)`, using a third of the ORM's memory.

    The restrictions of `stream_values` apply.
    """
    fields = rows.model._meta.concrete_fields
    names = [field.attname for field in fields if field.name not in deferred]
    for values in stream_values(rows, *names):
        instance = rows.model.__new__(rows.model)
        instance._state = models.base.ModelState()
        instance._state.adding, instance._state.db = False, rows.db
        for name, value in zip(names, values, strict=True):
            setattr(instance, name, value)
        yield instance


def insert_instances(
    instances: Sequence[models.Model],
    table: str = "",
    field_names: Sequence[str] = (),
    sql_suffix: str = "",
) -> None:
    """Insert model instances with scalar and JSON fields, without reading their ids back.

    `bulk_create` compiles every value, and on SQLite it blocks all other writers meanwhile.
    """
    if not instances:
        return
    meta, database = instances[0]._meta, connections[DEFAULT_DB_ALIAS]
    fields: list[Any] = [meta.get_field(name) for name in field_names]
    fields = fields or [field for field in meta.concrete_fields if not field.primary_key]
    encoders: dict[type, Callable[[Any], Any]] = {
        models.JSONField: lambda value: to_json(value).decode(),
        models.DateTimeField: database.ops.adapt_datetimefield_value,
    }
    values = [map(attrgetter(field.attname), instances) for field in fields]
    for index, field in enumerate(fields):
        if encoder := encoders.get(type(field)):
            values[index] = map(encoder, values[index])
    columns = [field.column for field in fields]
    insert_rows(database, table or meta.db_table, columns, zip(*values, strict=True), sql_suffix)


def insert_rows(
    database: BaseDatabaseWrapper,
    table: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    sql_suffix: str = "",
) -> None:
    """Insert raw value tuples into `table`, BATCH_SIZE rows per statement."""
    prefix = f'INSERT INTO "{table}" ({_quote_columns(columns)}) VALUES'
    placeholders = f"({', '.join(['%s'] * len(columns))})"
    with database.cursor() as cursor:
        for batch in batched(rows, BATCH_SIZE):
            statement = f"{prefix} {', '.join([placeholders] * len(batch))} {sql_suffix}"
            cursor.execute(statement, list(chain.from_iterable(batch)))


class StagingTable:
    """A temporary table of rows to insert into a model's table, or of updates to `field_names`.

    Filling it takes no lock, and the database drops it if the process dies.
    """

    def __init__(self, model: type[models.Model], field_names: Sequence[str] = ()) -> None:
        names = [field.attname for field in model._meta.concrete_fields if not field.primary_key]
        self.columns = ["id", *field_names] if field_names else names
        self.target, self.table = model._meta.db_table, f"staged_{secrets.token_hex(8)}"
        self.row_count = 0

    def __enter__(self) -> Self:
        query = f"SELECT {_quote_columns(self.columns)} FROM {self.target} LIMIT 0"
        _execute_sql(f"CREATE TEMP TABLE {self.table} AS {query}")
        if connection.vendor == "postgresql":  # SQLite has an implicit rowid.
            _execute_sql(f"ALTER TABLE {self.table} ADD rowid bigserial")
        return self

    def __exit__(self, *exception_info: object) -> None:
        with suppress(DatabaseError):
            _execute_sql(f"DROP TABLE {self.table}")
            if self.row_count > _LARGE_ROW_COUNT and connection.vendor == "postgresql":
                _execute_sql(f"ANALYZE {self.target}")

    @property
    def id_subquery(self) -> RawSQL:
        """A SQL subquery that selects the ids of the rows in this temporary table."""
        return RawSQL(f"SELECT id FROM {self.table}", ())

    def add_rows(self, instances: Sequence[models.Model]) -> None:
        """Insert the field values of model instances into this temporary table."""
        insert_instances(instances, self.table, self.columns)
        self.row_count += len(instances)

    def remove_rows(self, column: str, values: Iterable[int]) -> None:
        """Remove the staged rows whose `column` is in `values`."""
        for batch in batched(values, BATCH_SIZE):
            value_list = ", ".join(map(str, batch))
            _execute_sql(f"DELETE FROM {self.table} WHERE {column} IN ({value_list})")

    def insert_into_target(self, **constants: int) -> None:
        """Copy this temporary table's rows into the model's table, in insertion order.

        `constants` maps columns to a value to set in every row, such as a parent id.
        """
        values = ", ".join(str(constants.get(column, f'"{column}"')) for column in self.columns)
        query = f"SELECT {values} FROM {self.table} ORDER BY rowid"
        self._write_target(f"INSERT INTO {self.target} ({_quote_columns(self.columns)}) {query}")

    def update_target(self) -> None:
        """Update the model's real table from this temporary table's rows, matched by id."""
        assignments = ", ".join(f'"{column}" = staged."{column}"' for column in self.columns[1:])
        source = f"{self.table} AS staged WHERE staged.id = {self.target}.id"
        self._write_target(f"UPDATE {self.target} SET {assignments} FROM {source}")

    def _write_target(self, statement: str) -> None:
        """Execute a SQL `statement` that copies this temporary table's rows to the permanent one.

        SQLite's page cache is enlarged meanwhile if there are many rows.
        """
        with expand_page_cache() if self.row_count > _LARGE_ROW_COUNT else nullcontext():
            _execute_sql(statement)


@contextmanager
def expand_page_cache() -> Iterator[None]:
    """Raise SQLite's page cache from 2 MB to 64 MB, so that index pages are written only once."""
    with ExitStack() as stack:
        if connection.vendor == "sqlite":
            _execute_sql("PRAGMA cache_size = -64000")
            stack.callback(_execute_sql, "PRAGMA cache_size = -2000")
        yield


def _quote_columns(columns: Iterable[str]) -> str:
    """Return the column names as a quoted, comma-separated SQL list."""
    return ", ".join(map(connection.ops.quote_name, columns))


def _execute_sql(statement: str) -> None:
    """Execute a SQL statement without parameters on the default database connection."""
    with connection.cursor() as cursor:
        cursor.execute(statement)


def iter_write_batches[T](
    items: Sequence[T], stage: str, progress: ProgressCallback, batch_size: int = 500
) -> Iterator[tuple[T, ...]]:
    """Yield `items` in batches to write, pausing at times so that other SQLite writers can run.

    The caller writes each batch in its own transaction.
    """
    resumed_at = time.monotonic()
    for index, batch in enumerate(batched(items, batch_size)):
        progress(stage, index * batch_size, len(items))
        yield batch
        if connection.vendor == "sqlite" and time.monotonic() - resumed_at > _WRITE_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            resumed_at = time.monotonic()


def delete_rows(rows: models.QuerySet[Any], *, cascade_protected: bool = False) -> int:
    """Delete `rows` and their dependents without loading them.

    A PROTECT relation fails at commit, unless `cascade_protected` treats it as CASCADE.
    """
    cascading = (models.CASCADE, models.PROTECT) if cascade_protected else (models.CASCADE,)
    relations: Iterable[Any] = get_candidate_relations_to_delete(rows.model._meta)
    for relation in relations:
        name = relation.field.name
        dependents = relation.related_model._base_manager.filter(**{f"{name}__in": rows})
        if relation.on_delete in cascading and dependents.exists():
            delete_rows(dependents, cascade_protected=cascade_protected)
        elif relation.on_delete is models.SET_NULL:
            dependents.update(**{name: None})
    return rows._raw_delete(rows.db) or 0
