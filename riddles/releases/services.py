"""The life cycle of a release: it is created, built, rebuilt as its riddles change, and frozen."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import Max, Q, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from riddles.models import Change, Collection, Item, Release, Riddle
from riddles.releases.exclusions import compute_offensive_checksum, list_later_imports
from riddles.releases.export import hash_items, hash_stored_items
from riddles.releases.inheritance import ReleaseLineage
from riddles.releases.licences import validate_licence
from riddles.services.flags import save_new_flags
from riddles.services.offensive_terms import update_offensive_flags
from riddles.services.riddles import record_locked_change, reject_option
from riddles.signals import release_built
from riddles.validators import MAX_CHOICES, validate_name
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import delete_rows, expand_page_cache, limit_garbage_collection
from riddlesmith.db.locks import lock_release
from riddlesmith.exceptions import ApplicationError, ConflictError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.selectors import find_unfinished_job
from riddlesmith.jobs.services import enqueue_job
from riddlesmith.progress import ProgressCallback, ignore_progress

MAX_SEED = 2**31 - 1
_MAX_BUILD_ATTEMPTS = 4


def validate_seed(seed: int) -> None:
    """Raise `ApplicationError` unless the random seed is between 0 and `MAX_SEED`."""
    if not 0 <= seed <= MAX_SEED:
        message = _("Invalid seed %(seed)d; expected a number from 0 to %(max)d.")
        raise ApplicationError(message % {"seed": seed, "max": MAX_SEED})


def create_release(
    collection: Collection,
    name: str,
    mode: str = Release.Mode.BALANCED,
    choices: int = 5,
    seed: int = 0,
    user: User | None = None,
    *,
    type_modes: Mapping[str, str] | None = None,
    include_unwritten: bool = False,
    resplit: bool = False,
) -> Release:
    """Create an empty release for `build_release` to fill. `Release` documents the settings."""
    validate_name(name)
    if not 2 <= choices <= MAX_CHOICES:
        message = _("Invalid choices %(choices)d; expected a number from 2 to %(max)d.")
        raise ApplicationError(message % {"choices": choices, "max": MAX_CHOICES})
    validate_seed(seed)
    collection.require_riddles()
    settings = {
        "mode": mode,
        "type_modes": {key: value for key, value in (type_modes or {}).items() if value != mode},
        "include_unwritten": include_unwritten,
        "resplit": resplit,
        "choices": choices,
        "seed": seed,
        "created_by": user,
    }
    release, is_created = collection.releases.get_or_create(name=name, defaults=settings)
    if not is_created:
        raise ApplicationError(_("A release named %(name)s exists already.") % {"name": name})
    return release


def suggest_release_name(collection: Collection) -> str:
    """Return an unused name that continues the sequence v1, v2, ..."""
    names = set(collection.releases.values_list("name", flat=True))
    numbers = [int(name[1:]) for name in names if re.fullmatch(r"v[0-9]{1,9}", name)]
    number = max([Release.query_listed().filter(collection=collection).count(), *numbers]) + 1
    while f"v{number}" in names:
        number += 1
    return f"v{number}"


def _discard_unbuilt_release(collection: Collection, name: str) -> None:
    """Delete the named release if its first build failed or was killed, to free its name.

    The caller holds `lock_release`.
    """
    for release in collection.releases.filter(name=name, state=Release.State.NEW):
        if not find_build_job(release):
            discard_release(release)


def find_build_job(release: Release) -> Job | None:
    """Return a queued or running job that updates or freezes `release`."""
    draft_job = find_unfinished_job("draft", release=release.pk)
    return draft_job or find_unfinished_job("freeze", release=release.pk)


def start_draft(collection: Collection, user: User, name: str, **settings: Any) -> Job:
    """Create a release with the `settings` of `create_release`, and enqueue its first build."""
    with lock_release(collection.pk, name), transaction.atomic():
        _discard_unbuilt_release(collection, name)
        release = create_release(collection, name, user=user, **settings)
        return enqueue_job("draft", name, user, release=release.pk)


@contextmanager
def open_draft(
    collection: Collection, name: str, settings: Mapping[str, Any], progress: ProgressCallback
) -> Iterator[Release]:
    """Lock a release name, and yield its existing draft or a newly created release.

    A new release is deleted on exit unless it has been built.
    """
    with lock_release(collection.pk, validate_name(name), progress):
        _discard_unbuilt_release(collection, name)
        drafts = collection.releases.exclude(state=Release.State.FROZEN)
        try:
            yield drafts.filter(name=name).first() or create_release(collection, name, **settings)
        finally:
            _discard_unbuilt_release(collection, name)


@limit_garbage_collection()
def build_release(
    release: Release, progress: ProgressCallback = ignore_progress, *, freeze: bool = False
) -> Release:
    """Minimally update a draft's items to match its collection, and return it refreshed in place.

    With `freeze`, omit riddles imported since the last build. Raise `ApplicationError` if no
    riddle is eligible or the draft was discarded.
    """
    with lock_release(release.collection_id, release.name, progress):
        if not release.is_frozen:  # Riddles may be older than the list of offensive terms.
            update_offensive_flags(release.collection, progress)
        for _attempt in range(_MAX_BUILD_ATTEMPTS):
            expected_state = _get_build_state(release, freeze)
            release.refresh_from_db()
            if release.is_frozen or _run_build_attempt(release, expected_state, freeze, progress):
                return release
    message = _("The draft was edited during each of %(count)d build attempts. Try again later.")
    raise ConflictError(message % {"count": _MAX_BUILD_ATTEMPTS})


def _get_build_state(release: Release, freeze: bool) -> list[object]:
    """Return values to compare before and after building a release, to detect concurrent edits.

    They change with the release's items or another release's splits. With `freeze`, they also
    change when a riddle is dropped or merged, as no update will follow.
    """
    if not Release.objects.filter(pk=release.pk).exists():
        raise ApplicationError(_("The draft was discarded."))
    siblings = Release.query_listed().filter(collection=release.collection_id).order_by("id")
    rows = siblings.exclude(state=Release.State.NEW).values_list("id", "drawn_from", "revision")
    builds = [(pk, inputs, revision if pk == release.pk else 0) for pk, inputs, revision in rows]
    inactive = release.collection.tallies.exclude(state=Riddle.State.ACTIVE)
    return [builds, freeze and inactive.aggregate(checksum=Sum("ids", default=0))]


def _run_build_attempt(
    release: Release, expected_state: list[object], freeze: bool, progress: ProgressCallback
) -> bool:
    """Build a release and store it; return False instead if a concurrent change occurred.

    The build runs without the collection's lock.
    """
    from riddles.releases.builder import ItemChanges, compute_build  # NumPy is slow and large.

    build = compute_build(release, freeze, progress)
    progress(_("Storing"), 0, 0)
    content_hash = ""
    if freeze:
        content_hash = hash_items(build.result.items) if build else hash_stored_items(release)
    with ItemChanges() as changes:
        if build:
            changes.stage_items(build.stored_items, build.result.items, progress)
        with transaction.atomic():
            release.collection.acquire_lock()
            if _get_build_state(release, freeze) != expected_state:
                return False
            release.refresh_from_db(fields=["licence", "credit"])
            if build:
                changes.write_items()
                save_new_flags(build.result.flags)
                release.state, release.drawn_from = Release.State.DRAFT, build.input_state
                release.counts, release.swapped = count_items(build.result.items), 0
                release.shortfalls = list(map(asdict, build.result.shortfalls))
                release.left_out, release.selection = build.exclusions, build.summaries
            if freeze:
                release.state, release.frozen_at = Release.State.FROZEN, timezone.now()
                release.hash = content_hash
                release.left_out += list_later_imports(release)
            release.revision += 1
            release.save()
            release_built.send(Release, release=release)
    return True


def is_draft_stale(release: Release) -> bool:
    """Return whether riddles were imported, changed or flagged since the draft was last built."""
    if release.is_frozen:
        return False
    if not release.selection:  # Built by version 0.2, which replaced written distractors.
        return True
    if release.drawn_from["resplit"] != ReleaseLineage(release).get_resplit_id():
        return True
    if release.drawn_from.get("offensive", 0) != compute_offensive_checksum(release):
        return True
    totals = release.collection.tallies.aggregate(
        count=Sum("riddles"), edits=Sum("versions"), holds=Sum("ids", filter=Q(held=True))
    )
    newest_id = release.collection.riddles.aggregate(newest=Max("id"))["newest"]
    state = (totals["count"], newest_id, totals["edits"], totals["holds"] or 0)
    return state != tuple(map(release.drawn_from.get, ("riddles", "newest", "versions", "holds")))


def discard_release(release: Release) -> None:
    """Delete a draft and its items. Raise `ApplicationError` if `release` is frozen."""
    lock = lock_release(release.collection_id, release.name)
    with lock, expand_page_cache(), transaction.atomic():
        release.collection.acquire_lock()
        release.require_not_frozen()
        delete_rows(Release.objects.filter(pk=release.pk))


def save_export_settings(release: Release, licence: str | None, credit: bool | None) -> None:
    """Store a release's licence, and whether its exports name annotators and source URLs.

    An argument of None leaves that setting unchanged.
    """
    fields = {"licence": licence and validate_licence(licence), "credit": credit}
    fields = {name: value for name, value in fields.items() if value is not None}
    Release.objects.filter(pk=release.pk).update(**fields)
    vars(release).update(fields)


def reject_item_option(item: Item, option: str, user: User) -> bool:
    """Reject a draft item's distractor for its riddle; return whether it is already gone.

    If no replacement is available, it stays until the release is rebuilt.
    """
    with record_locked_change(item.riddle, user, Change.Action.REPLACE, None) as recorder:
        item.release.require_not_frozen()
        current_choices = Item.objects.filter(pk=item.pk).values_list("choices", flat=True)
        if option not in (current_choices.first() or ()):
            raise ConflictError(_("This item has changed since the page was loaded."))
        reject_option(recorder, option)
        item.refresh_from_db()
    return option not in item.choices


def count_items(items: Iterable[Item]) -> dict[str, dict[str, int]]:
    """Count a release's `items` by riddle type, then by data split."""
    counts: dict[str, dict[str, int]] = {}
    for (riddle_type, split), count in sorted(Counter((i.type, i.split) for i in items).items()):
        counts.setdefault(riddle_type, {})[split] = count
    return counts
