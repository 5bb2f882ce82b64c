"""Few-shot prompts for language models."""

import random
from itertools import islice
from string import ascii_uppercase as LETTERS

from evaluation.solvers.base import Example, Examples, Problem, SolverError
from evaluation.solvers.language.settings import PromptSettings
from riddles.text.components import load_decompositions
from riddles.text.lexicon import load_lexicon

ANSWER_PREFIX = "答案："
_MAX_DECOMPOSITIONS = 2
_MAX_GLOSSES = 3

type Message = dict[str, str]


class PromptBuilder:
    """Chat messages for a problem. With `use_letters`, they list the options as A, B, C."""

    def __init__(self, settings: PromptSettings, use_letters: bool = True) -> None:
        self.settings, self.use_letters = settings, use_letters
        self.used_shot_ids: set[str] = set()
        self._pool: list[Example] = []
        self._pools_by_type: dict[str, list[Example]] = {}

    def set_shot_pool(self, train: Examples, seed: int) -> None:
        """Shuffle `train` by `seed`, and store it as the pool of few-shot examples."""
        if len(train) < self.settings.shots:
            raise SolverError(
                f"shots={self.settings.shots} exceeds the {len(train)} training riddles. "
                "Lower shots, or choose a release with a larger training split."
            )
        self._pool = sorted(train, key=lambda example: example.problem.id)
        random.Random(seed).shuffle(self._pool)
        self._pools_by_type.clear()

    def select_shots(self, problem: Problem) -> list[Example]:
        """Return few-shot examples, fixed per riddle type so that prompts share a prefix."""
        if problem.type not in self._pools_by_type:
            pool = sorted(self._pool, key=lambda example: example.problem.type != problem.type)
            self._pools_by_type[problem.type] = pool
        pool = self._pools_by_type[problem.type]
        # A shot with the same question would leak the answer.
        candidates = (example for example in pool if example.problem.question != problem.question)
        shots = list(islice(candidates, self.settings.shots))
        self.used_shot_ids.update(shot.problem.id for shot in shots)
        return shots

    def build_messages(self, problem: Problem, shots: Examples) -> list[Message]:
        """Return chat messages that show the solved examples `shots` and then ask `problem`.

        There is no system message, because some chat templates reject one.
        """
        messages = []
        for shot in shots:
            answer = LETTERS[shot.label] if self.use_letters else shot.answer
            messages.append(self._build_question(shot.problem, reasoning=False))
            messages.append({"role": "assistant", "content": ANSWER_PREFIX + answer})
        return [*messages, self._build_question(problem, self.settings.reasoning)]

    def _build_question(self, problem: Problem, reasoning: bool) -> Message:
        """Build the user message with a riddle, its hint, its options and the answer format."""
        lines = [f"谜面：{problem.question}"]
        if problem.hint:
            lines.append(f"谜目：{problem.hint}")
        if self.use_letters:
            lines += [f"{LETTERS[index]}. {text}" for index, text in enumerate(problem.choices)]
        # Sorted, so that the notes do not reveal the order of the options.
        if notes := list(filter(None, map(self._describe_option, sorted(set(problem.choices))))):
            lines += ["参考：", *notes]
        template = f"“{ANSWER_PREFIX}{'选项字母' if self.use_letters else '谜底'}”"
        lines.append(
            f"请先逐步分析，最后一行写{template}。" if reasoning else f"请猜谜，只写{template}。"
        )
        return {"role": "user", "content": "\n".join(lines)}

    def _describe_option(self, option: str) -> str:
        """Return an option's written parts and English meanings ("明：日+月；bright"), or ""."""
        parts = []
        if self.settings.components and (decompositions := load_decompositions().get(option)):
            parts.append(" 或 ".join(map("+".join, decompositions[:_MAX_DECOMPOSITIONS])))
        if self.settings.glosses and (glosses := load_lexicon().glosses.get(option)):
            parts.append(", ".join(glosses[:_MAX_GLOSSES]))
        return f"{option}：{'；'.join(parts)}" if parts else ""
