"""Scoring of predictions that another program produced."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from evaluation.models import Prediction, Run
from evaluation.selectors.runs import list_split_items
from evaluation.services.runs import record_results, resolve_test_types
from riddles.imports.sources import decode_text
from riddles.models import Item, Release
from riddles.splits import TEST
from riddles.text.normalization import get_answer_key
from riddles.validators import MAX_OPTION_LENGTH, validate_text
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import enqueue_job

_MAX_REASONING_LENGTH = 100_000


def parse_predictions(content: bytes) -> list[Any]:
    """Parse a JSONL file, skipping blank lines."""
    rows = []
    for number, line in enumerate(io.StringIO(decode_text(content), newline=None), 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            message = _("Line %(line)d is not valid JSON.")
            raise ApplicationError(message % {"line": number}) from error
    return rows


@transaction.atomic
def score_upload(
    release: Release, name: str, predictions: Sequence[Any], types: Sequence[str], user: User | None
) -> Run:
    """Score external predictions, and store them as a finished run of model `name`.

    Each has `id`, `choice` and optionally `reasoning`. `types` defaults to the types that they
    cover; a missing item counts as wrong.
    """
    test_items = list_split_items(release, TEST, resolve_test_types(release, types))
    type_by_uid = {item.uid: item.type for item in test_items}
    row_by_uid: dict[str, Mapping[str, Any]] = {}
    for number, row in enumerate(predictions, 1):
        if not isinstance(row, Mapping) or not {"id", "choice"} <= row.keys():
            message = _("Prediction %(number)d needs an id and a choice.")
            raise ApplicationError(message % {"number": number})
        if (uid := str(row["id"])) not in type_by_uid or uid in row_by_uid:
            raise ApplicationError(
                _("Prediction %(number)d: %(id)r is repeated, or no test item of the types scored.")
                % {"number": number, "id": uid[:100]}
            )
        row_by_uid[uid] = row
    if not row_by_uid:
        raise ApplicationError(_("There are no predictions to score."))

    types = sorted({type_by_uid[uid] for uid in row_by_uid} | set(types))
    model = validate_text(name, 200)
    run = Run.objects.create(release=release, solver=Run.UPLOADED, model=model, types=types)
    run.job = enqueue_job("evaluate", f"{run} · {release}", user, publish=False, run=run.pk)
    run.save(update_fields=["job"])
    Job.objects.filter(pk=run.job.pk).update(
        state=Job.State.DONE, finished_at=timezone.now(), result_url=run.get_absolute_url()
    )
    items = [item for item in test_items if item.type in types]
    scored = [_build_prediction(run, item, row_by_uid.get(item.uid, {})) for item in items]
    record_results(run, scored, {"missing": len(items) - len(row_by_uid)})
    return run


def _build_prediction(run: Run, item: Item, row: Mapping[str, Any]) -> Prediction:
    """Build an unsaved, scored `Prediction` for an item from its uploaded JSON object."""
    choice = _parse_choice(item, row.get("choice"))
    reasoning = validate_text(str(row.get("reasoning") or ""), _MAX_REASONING_LENGTH)
    return Prediction(
        run=run, item=item, choice=choice, correct=choice == item.label, reasoning=reasoning
    )


def _parse_choice(item: Item, choice: object) -> int | None:
    """Convert an uploaded choice, given as text or index, to its index; null gives None."""
    if choice is None:
        return None
    if type(choice) is int and 0 <= choice < len(item.choices):
        return choice
    if isinstance(choice, str):
        # An exact match comes first: imported options such as 9 and 九 share their key.
        for normalize in (str, get_answer_key):
            texts = list(map(normalize, item.choices))
            if (text := normalize(validate_text(choice, MAX_OPTION_LENGTH))) in texts:
                return texts.index(text)
    raise ApplicationError(
        _("Item %(id)s: %(choice)s is neither an option's text nor an index counted from 0.")
        % {"id": item.uid, "choice": repr(choice)[:100]}
    )
