"""The collection scan, which runs every check and compares riddles with similar questions."""

from collections.abc import Iterator
from operator import attrgetter

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotation.selectors.subjects import load_active_riddles
from riddles.checks import check_options
from riddles.imports.flags import NEAR_DUPLICATE_REASON
from riddles.models import Collection, Flag, Riddle, RiddleType
from riddles.selectors.similarity import QuestionIndex, collect_answers
from riddles.services import flags
from riddles.services.offensive_terms import update_offensive_flags
from riddles.text.lexicon import get_synonyms
from riddles.text.normalization import get_answer_key
from riddlesmith.db.bulk import iter_write_batches, limit_garbage_collection
from riddlesmith.progress import ProgressCallback, track_progress

MIN_FLAG_SEVERITY = 40  # Less severe warnings help an annotator but do not justify a review.
_PARAPHRASE_REASON = gettext_noop(
    "The same question has the answer “%(answer)s”. Is it the same answer?"
)


@limit_garbage_collection()  # Scanning MDRiddle takes 3.6 s of CPU time instead of 4.3 s.
def scan_collection(collection: Collection, progress: ProgressCallback) -> int:
    """Flag defective, duplicate and offensive riddles; return the number of new flags."""
    progress(_("Reading the collection"), 0, 0)
    riddles = load_active_riddles(collection)
    question_index = QuestionIndex(riddles)
    unsaved_flags = list(flags.build_contradiction_flags(riddles))
    for riddle in track_progress(riddles, _("Scanning"), progress):
        similar = list(question_index.iter_similar_questions(riddle))
        same_question = list(question_index.iter_same_question(riddle))
        unsaved_flags += flags.build_error_flags(riddle)
        unsaved_flags += _build_option_flags(riddle, similar)
        unsaved_flags += _build_duplicate_flags(riddle, same_question, similar)
    batches = iter_write_batches(unsaved_flags, _("Storing"), progress)
    saved_count = sum(len(flags.save_new_flags(batch)) for batch in batches)
    return saved_count + update_offensive_flags(collection, progress)


def _build_option_flags(riddle: Riddle, similar: list[Riddle]) -> Iterator[Flag]:
    """Yield an unsaved problem report for each severe defect in the riddle's wrong options.

    `similar` are riddles with similar questions, whose answers may also be correct.
    """
    if not riddle.usable_distractors:
        return
    synonyms = get_synonyms(riddle.answer)
    subject = riddle.to_subject(synonyms=synonyms, near_answers=collect_answers(similar))
    similar_by_answer = {get_answer_key(other.answer): other for other in similar}
    for finding in check_options(subject):
        if finding.check.severity >= MIN_FLAG_SEVERITY:
            other = None
            if (index := finding.match.option_index) is not None:
                other = similar_by_answer.get(get_answer_key(subject.distractors[index]))
            yield flags.build_finding_flag(riddle, subject, finding, other)


def _build_duplicate_flags(
    riddle: Riddle, same_question: list[Riddle], similar: list[Riddle]
) -> Iterator[Flag]:
    """Yield at most one problem report, naming the earliest riddle that `riddle` may duplicate."""
    answer_keys = riddle.to_subject().answer_keys
    for other in sorted(same_question + similar, key=attrgetter("pk")):
        if other.pk > riddle.pk:
            return
        if answer_keys & other.to_subject().answer_keys:
            reason, severity = NEAR_DUPLICATE_REASON, 50
        # Different characters are different answers, but two teaser answers may be paraphrases.
        elif other in same_question and riddle.type == RiddleType.TEASER:
            reason, severity = _PARAPHRASE_REASON, 58
        else:
            continue
        values = {"question": other.question, "answer": other.answer}
        yield flags.build_automatic_flag(
            riddle, "near-duplicate", Flag.Kind.DUPLICATE, reason, values, severity, other=other
        )
        return
