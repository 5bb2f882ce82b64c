"""The evidence that the check and review pages display beside a riddle."""

from django.db.models import Q
from rapidfuzz import fuzz

from riddles.checks import CheckSubject, check_options
from riddles.models import Flag, Release, Riddle
from riddles.models.riddles import ORIGIN_ANSWER, ORIGIN_LOCAL
from riddles.selectors.riddles import format_finding
from riddles.text.normalization import get_search_key

_MAX_SIMILAR_RIDDLES = 3


def group_findings_by_option(
    subject: CheckSubject,
) -> tuple[list[tuple[str, list[str]]], list[str]]:
    """Run the option checks; return `(distractor, messages)` pairs and the remaining messages."""
    options, overall = [(text, list[str]()) for text in subject.distractors], list[str]()
    for finding in check_options(subject):
        index = finding.match.option_index
        (overall if index is None else options[index][1]).append(format_finding(finding))
    return options, overall


def get_reviewable_options(flag: Flag) -> tuple[str, ...]:
    """Return the reported option, its riddle's distractors and those in the newest draft item."""
    texts = list(flag.riddle.to_subject().distractors)
    draft_items = flag.riddle.items.filter(release__state=Release.State.DRAFT)
    if item := draft_items.order_by("-release_id").first():
        is_sampled = item.pool != item.AS_GIVEN
        origins = {ORIGIN_LOCAL} if is_sampled else set(item.origins) - {ORIGIN_ANSWER}
        texts += [text for text, origin in item.options if origin in origins]
    return tuple(text for text in dict.fromkeys([*texts, flag.option]) if text)


def find_similar_riddles(flag: Flag) -> list[Riddle]:
    """Return riddles that the flagged riddle may duplicate or contradict, most likely first."""
    riddle = flag.riddle
    similar = [flag.other] if flag.other and flag.other.state == Riddle.State.ACTIVE else []
    similar += riddle.get_same_question_riddles()[:_MAX_SIMILAR_RIDDLES]
    if flag.kind == Flag.Kind.DUPLICATE and not flag.other:
        line = f"\n{get_search_key(riddle.answer)}"  # It is the last line if no text follows it.
        has_answer = Q(search_text__contains=f"{line}\n") | Q(search_text__endswith=line)
        active = riddle.collection.riddles.filter(state=Riddle.State.ACTIVE)
        same_answer = active.filter(has_answer).exclude(pk=riddle.pk)[:500]
        similar += sorted(same_answer, key=lambda row: -fuzz.ratio(row.question, riddle.question))
    return list(dict.fromkeys(similar))[:_MAX_SIMILAR_RIDDLES]
