"""Probes: heuristics that answer items through shortcuts. A blind probe sees only the choices."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ProbeCase:
    """A multiple-choice item, as the input of a probe."""

    id: str
    type: str
    split: str
    question: str
    hint: str
    choices: tuple[str, ...]
    label: int

    @property
    def answer(self) -> str:
        """The text of the correct choice."""
        return self.choices[self.label]
