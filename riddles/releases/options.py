"""Decides for each riddle which options it keeps, and how many are sampled from where."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from django.utils.translation import gettext as _

from riddles.checks import find_option_errors
from riddles.checks.conflicts import ConflictIndex
from riddles.models import Release, Riddle
from riddles.models.riddles import ORIGIN_GLOBAL, Distractor
from riddles.probes import ProbeCase
from riddles.sampling.balanced import DistractorAssignment
from riddles.sampling.pools import Classes, PoolMember
from riddles.selectors.similarity import QuestionIndex, collect_answers
from riddles.text.answer_classes import get_answer_classes, get_supplied_classes
from riddles.text.normalization import get_answer_key
from riddles.text.riddle_types import CHARACTER
from riddlesmith.progress import ProgressCallback, track_progress

type Option = tuple[str, str]  # text, origin


@dataclass(slots=True)
class OptionPlan:
    riddle: Riddle
    mode: str
    written_options: Sequence[Option]  # annotated or imported; released unchanged
    member: PoolMember
    has_faulty_distractor: bool  # which is not among `written_options`
    is_as_given: bool  # whether the item has the imported choices, in their order

    def format_answer(self, answer: str) -> str:
        """Remove the answer's final "。" if the hand-written distractors all lack one.

        Imported answers end in a full stop, which would otherwise reveal the correct option.
        """
        is_annotated = any(origin == ORIGIN_GLOBAL for _text, origin in self.written_options)
        if is_annotated and not any(text.endswith("。") for text, _origin in self.written_options):
            return answer.rstrip("。") or answer
        return answer

    def build_probe_case(self) -> ProbeCase | None:
        """Bundle the answer and hand-written distractors, to test if heuristics can guess it.

        Return None if there are no such distractors, or the release keeps the imported choices.
        """
        if self.mode == Release.Mode.KEEP or not self.written_options:
            return None
        riddle = self.riddle
        choices = (self.format_answer(riddle.answer), *(text for text, _ in self.written_options))
        return ProbeCase(riddle.uid, riddle.type, "", riddle.question, riddle.hint, choices, 0)


def plan_options(
    release: Release, riddles: list[Riddle], questions: QuestionIndex, progress: ProgressCallback
) -> list[OptionPlan]:
    """Decide for each riddle which existing distractors a release keeps and how many it samples.

    The answers of similar `questions` are excluded from sampling.
    """
    tracked_riddles = track_progress(riddles, _("Gathering options"), progress)
    return [_build_plan(release, riddle, questions) for riddle in tracked_riddles]


def avoid_conflicting_answers(plans: Sequence[OptionPlan]) -> None:
    """Add the other riddles' answers that conflict with each plan's to its `avoided_keys`.

    Answers conflict if one contains the other or they are synonyms. Riddles that ask for a
    single Chinese character are exempt.
    """
    # The checks exempt character riddles, which ask for a shape rather than a meaning.
    targets = [p for p in plans if p.member.assignment.size and p.riddle.type != CHARACTER]
    if not targets:
        return
    index = ConflictIndex(collect_answers(plan.riddle for plan in plans))
    for plan in targets:
        assignment = plan.member.assignment
        conflicting_keys = map(index.iter_conflicting_keys, collect_answers([plan.riddle]))
        keys = assignment.avoided_keys.union(*conflicting_keys)
        if len(keys) > len(assignment.avoided_keys):  # Otherwise keep the shared set.
            assignment.avoided_keys = keys


def _build_plan(release: Release, riddle: Riddle, questions: QuestionIndex) -> OptionPlan:
    """Decide a riddle's stored distractors to use, number to sample, and answers not to sample."""
    mode, is_as_given = release.get_type_mode(riddle.type), release.keeps_given_choices(riddle)
    other_answers = collect_answers(questions.iter_same_question(riddle))
    distractors = riddle.distractors if mode == Release.Mode.KEEP else riddle.usable_distractors
    distractors, required_count = ([], 0) if is_as_given else (distractors, release.choices - 1)
    valid_options = _list_valid_options(riddle, distractors, other_answers)
    written = valid_options[:required_count] or ()
    avoided = collect_answers([riddle, *questions.iter_similar_questions(riddle)])
    avoided += (*riddle.rejected, *other_answers, *(text for text, _origin in written))
    size, has_fault = required_count - len(written), len(valid_options) < len(distractors)
    assignment = DistractorAssignment(riddle.answer, size, _get_answer_keys(avoided))
    classes = _get_classes(riddle.type, riddle.hint, riddle.answer)
    member = PoolMember(riddle.type, *classes, assignment)
    return OptionPlan(riddle, mode, written, member, has_fault, is_as_given)


@lru_cache(maxsize=1 << 14)
def _get_classes(riddle_type: str, hint: str, answer: str) -> tuple[Classes, Classes]:
    """Return two cached tuples of classes of answers that fit the same hint, such as "animal".

    The riddle may take distractors from the first, and its answer may be a distractor for
    riddles in the second.
    """
    arguments = riddle_type, hint, answer
    return get_answer_classes(*arguments), get_supplied_classes(*arguments)


@lru_cache(maxsize=1 << 14)
def _get_answer_keys(texts: tuple[str, ...]) -> frozenset[str]:
    """Return the normalized comparison keys of answer texts, as a cached set."""
    return frozenset(map(get_answer_key, texts))


def _list_valid_options(
    riddle: Riddle, distractors: Sequence[Distractor], other_answers: tuple[str, ...]
) -> list[Option]:
    """List a riddle's error-free distractors as (text, source) pairs, hand-written ones first."""
    if not distractors:
        return []
    options = [(distractor["text"], distractor["origin"]) for distractor in distractors]
    texts = tuple(text for text, _origin in options)
    subject = riddle.to_subject(distractors=texts, rival_answers=other_answers)
    blocked_indices = {finding.match.option_index for finding in find_option_errors(subject)}
    valid = [option for index, option in enumerate(options) if index not in blocked_indices]
    return sorted(valid, key=lambda option: option[1] != ORIGIN_GLOBAL)
