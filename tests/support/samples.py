"""Sample riddles, all model-written or randomly generated, and paths of data files."""

import json
from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED_DIRECTORY = ROOT.parent / "shared"
STARTER_PATH = ROOT / "riddles" / "starter.jsonl"

FISH = {"type": "teaser", "question": "什么鱼不能吃？", "answer": "木鱼"}
FISH_OPTIONS = ["鲤鱼", "带鱼", "黄鱼", "鳕鱼"]
HORSE = {"type": "teaser", "question": "什么马不会跑？", "answer": "木马"}
HORSE_OPTIONS = ["斑马", "野马", "白马", "战马"]
# These remain distinct after script and numeral normalization.
CHARACTERS = "告明林好休森晶品众炎朋从呆杏困闪问间闷闲尖尘歪甭孬泪看拿掰卡岩灶男劣雀鸣吠仙伙信鲜"
# Generated questions must not be flagged as offensive.
_OBSCENE_TO_NEUTRAL = str.maketrans("屄屌", "屋届")


def generate_rows(
    count: int, riddle_type: str = "character", seed: int = 0, **fields: Any
) -> list[dict[str, Any]]:
    """Generate import rows with dissimilar questions and Zipf-distributed answers."""
    rng = Random(f"{seed}/{riddle_type}")
    weights = [1 / (rank + 6) for rank in range(len(CHARACTERS))]
    answer_length = 1 if riddle_type == "character" else 2
    rows = []
    for _ in range(count):
        question = "".join(chr(rng.randrange(0x4E10, 0x6000)) for _ in range(7))
        question = question.translate(_OBSCENE_TO_NEUTRAL)
        answer = "".join(rng.choices(CHARACTERS, weights, k=answer_length))
        rows.append({"type": riddle_type, "question": question, "answer": answer, **fields})
    return rows


def build_leaky_teasers(count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Return teasers of which two in three have the longest option as their answer by design."""
    rows, rng = generate_rows(count, "teaser", seed), Random(seed)
    for index, row in enumerate(rows):
        lengths = rng.sample(range(2, 12), 5)
        if index % 3:
            lengths.sort(reverse=True)
        options = ("".join(rng.sample(CHARACTERS, length)) for length in lengths)
        row["answer"], *row["distractors"] = options
    return rows


def encode_jsonl(rows: Iterable[object]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def parse_jsonl(content: bytes) -> list[Any]:
    return [json.loads(line) for line in content.splitlines()]
