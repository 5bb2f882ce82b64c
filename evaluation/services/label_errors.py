"""Detection of wrong labels and second answers by cross-validating the glyph solver."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from evaluation.services.glyph import ProgressContext, fit_glyph_solver, get_character_riddles
from evaluation.solvers.base import Example, Problem, SolverContext
from riddles.models import Collection, Flag, Riddle
from riddles.selectors.similarity import QuestionIndex, collect_answers
from riddles.services.flags import build_automatic_flag, save_new_flags
from riddles.text.normalization import compute_digest, get_answer_key
from riddles.text.riddle_types import CHARACTER
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback, track_progress

_FOLD_COUNT, _MIN_RIDDLE_COUNT = 2, 200
_FLAGGED_FRACTION, _SEVERITY = 0.015, 85
_WRONG_REASON = gettext_noop("A solver that had not seen this riddle much prefers “%(option)s”.")
_SECOND_REASON = gettext_noop(
    "A solver that had not seen this riddle finds “%(option)s” fits as well."
)


class Alternative(NamedTuple):
    """The highest-scoring option other than a riddle's answer."""

    riddle: Riddle
    option: str
    option_score: float
    answer_score: float

    @property
    def risk_score(self) -> float:
        """The mislabelling risk: the best other option's weighted score minus the answer's."""
        # A high score among four distractors is informative; the best of thousands is always high.
        return (2 if self.riddle.distractors else 0.5) * self.option_score - self.answer_score


def _build_problem(riddle: Riddle, options: Sequence[str] = ()) -> Problem:
    """Build a solver's input from a riddle, with its answer first and then `options`."""
    return Problem(riddle.uid, CHARACTER, riddle.question, riddle.hint, (riddle.answer, *options))


def _cross_validate(riddles: Sequence[Riddle], progress: ProgressCallback) -> Iterator[Alternative]:
    """Yield each riddle's highest-scoring wrong answer, with its score and the stored answer's.

    The scores come from a solver trained on the other cross-validation fold.
    """
    index, answers = QuestionIndex(riddles), sorted({riddle.answer for riddle in riddles})
    folds = {r.pk: int(compute_digest(index.get_family_key(r)), 16) % _FOLD_COUNT for r in riddles}
    for fold in range(_FOLD_COUNT):
        position = {"part": fold + 1, "parts": _FOLD_COUNT}
        stage = _("Cross-checking, part %(part)d of %(parts)d") % position
        context = ProgressContext(progress=progress, stage=stage)
        train = [Example(_build_problem(r), 0) for r in riddles if folds[r.pk] != fold]
        solver = fit_glyph_solver(train, context, use_frequency=False)
        held_out = [riddle for riddle in riddles if folds[riddle.pk] == fold]
        open_riddles = [riddle for riddle in held_out if not riddle.distractors]
        rankings = solver.rank_candidates([*map(_build_problem, open_riddles)], answers, 4, context)
        ranking_by_riddle = dict(zip(open_riddles, rankings, strict=True))
        for riddle in track_progress(held_out, stage, progress):
            excluded = (*riddle.rejected, *collect_answers(index.iter_same_question(riddle)))
            excluded_keys = {*riddle.to_subject().answer_keys, *map(get_answer_key, excluded)}
            texts = ranking_by_riddle.get(riddle) or [d["text"] for d in riddle.distractors]
            if options := [text for text in texts if get_answer_key(text) not in excluded_keys]:
                (output,) = solver.score([_build_problem(riddle, options)], SolverContext())
                answer_score, *scores = output.scores or ()
                best_option = options[scores.index(max(scores))]
                yield Alternative(riddle, best_option, max(scores), answer_score)


def flag_label_errors(collection: Collection, progress: ProgressCallback) -> list[Alternative]:
    """Flag and return the character riddles most likely to be mislabelled, likeliest first."""
    with lock_collection(collection.pk, progress):
        return _flag_label_errors(collection, progress)


def _flag_label_errors(collection: Collection, progress: ProgressCallback) -> list[Alternative]:
    """Flag for review the character riddles whose stored answer is most likely to be wrong.

    A solver trained by cross-validation must prefer another option. Return that option and
    the scores for each flagged riddle.
    """
    rows = get_character_riddles(collection).defer("received", "given", "search_text")
    riddles = sorted(rows, key=lambda riddle: riddle.uid)
    if len(riddles) < _MIN_RIDDLE_COUNT:
        raise ApplicationError(
            _("A cross-check needs at least %(min)d character riddles; %(name)s has %(count)d.")
            % {"min": _MIN_RIDDLE_COUNT, "name": collection.name, "count": len(riddles)}
        )
    alternatives = list(_cross_validate(riddles, progress))
    # The best of all answers outscores the best of four distractors, so rank the two separately.
    ranked: list[tuple[float, Alternative]] = []
    for has_distractors in (True, False):
        group = [a for a in alternatives if bool(a.riddle.distractors) == has_distractors]
        group.sort(key=lambda alternative: -alternative.risk_score)
        ranked += [(index / len(group), alternative) for index, alternative in enumerate(group)]
    suspects = [
        alternative
        for quantile, alternative in sorted(ranked, key=lambda pair: pair[0])
        if quantile <= _FLAGGED_FRACTION and alternative.option_score > alternative.answer_score
    ]
    median_score = median([alternative.answer_score for alternative in alternatives] or [0])
    save_new_flags(_build_flag(suspect, median_score) for suspect in suspects)
    return suspects


def _build_flag(suspect: Alternative, median_score: float) -> Flag:
    """Flag the stored answer as wrong, or as not unique if it scores above `median_score`."""
    kind, reason, option = Flag.Kind.WRONG_ANSWER, _WRONG_REASON, suspect.option
    if suspect.answer_score > median_score:
        kind, reason = Flag.Kind.SECOND_ANSWER, _SECOND_REASON
    return build_automatic_flag(
        suspect.riddle, "cross-check", kind, reason, {"option": option}, _SEVERITY, option=option
    )
