"""Measure how many held-out items of a release have a same-answer rewording in training.

The similarity rules are deliberately independent of `riddles.text.rewordings`: they compare all
pairs of items that share an answer, using only the standard library.
"""

import argparse
import json
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from riddles.text.normalization import get_answer_key

DIFFLIB_THRESHOLD = 0.6
JACCARD_THRESHOLD = 0.5


@dataclass(frozen=True)
class Item:
    question: str  # Letters and digits only.
    answer_keys: frozenset[str]


type SimilarityRule = Callable[[str, str], bool]


def match_by_difflib(left: str, right: str) -> bool:
    return SequenceMatcher(None, left, right, autojunk=False).ratio() >= DIFFLIB_THRESHOLD


def match_by_jaccard(left: str, right: str) -> bool:
    return len(set(left) & set(right)) >= JACCARD_THRESHOLD * len(set(left) | set(right))


RULES: dict[str, SimilarityRule] = {
    f"difflib_ratio_{DIFFLIB_THRESHOLD}": match_by_difflib,
    f"character_jaccard_{JACCARD_THRESHOLD}": match_by_jaccard,
}


def read_items(path: Path) -> list[Item]:
    """Read one split of an exported release."""
    if not path.is_file():
        raise SystemExit(f"{path} does not exist; expected the directory of an exported release.")
    with path.open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file if line.strip()]
    items = []
    for row in rows:
        question = unicodedata.normalize("NFKC", row["question"]).casefold()
        answers = [row["answer"], *row.get("accepted", ())]
        letters = "".join(filter(str.isalnum, question))
        items.append(Item(letters or question, frozenset(map(get_answer_key, answers))))
    return items


def iter_rewording_pairs(
    items: Sequence[Item], references: Sequence[Item], rule: SimilarityRule
) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of an item and a reference that share an answer and satisfy `rule`."""
    indices_by_answer = defaultdict(list)
    for index, reference in enumerate(references):
        for key in reference.answer_keys:
            indices_by_answer[key].append(index)
    for item_index, item in enumerate(items):
        for index in {index for key in item.answer_keys for index in indices_by_answer[key]}:
            if rule(*sorted((item.question, references[index].question))):
                yield item_index, index


def measure_release(release_directory: Path) -> dict[str, object]:
    """Return the overlap between held-out and training items, and within test, for each rule."""
    train, validation, test = (
        read_items(release_directory / f"{split}.jsonl")
        for split in ("train", "validation", "test")
    )
    held_out = validation + test
    results = {}
    for name, rule in RULES.items():
        leaked_count = len({index for index, _ in iter_rewording_pairs(held_out, train, rule)})
        results[name] = {
            "held_out_with_rewording_in_train": leaked_count,
            "share": round(leaked_count / len(held_out), 5) if held_out else None,
            "pairs_in_test": sum(
                left < right for left, right in iter_rewording_pairs(test, test, rule)
            ),
        }
    return {"train_count": len(train), "held_out_count": len(held_out), "rules": results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "releases",
        nargs="+",
        type=Path,
        metavar="RELEASE_DIRECTORY",
        help="directory with train.jsonl, validation.jsonl and test.jsonl",
    )
    releases = {str(path): measure_release(path) for path in parser.parse_args().releases}
    print(json.dumps({"releases": releases}, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()
