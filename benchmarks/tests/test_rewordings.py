import json

import pytest

from benchmarks.rewordings import RULES, measure_release


def test_measure_release_counts_rewordings_across_splits_and_within_test(tmp_path):
    rows_by_split = {
        "train": [("什么水不能喝", "薪水", ["工资"]), ("出口国外", "回", [])],
        "validation": [("什么样的水不能喝？", "工资", []), ("什么水不能喝呢", "墨水", [])],
        "test": [("洞中有洞", "回", []), ("洞中还有洞", "回", [])],
    }
    for split, rows in rows_by_split.items():
        records = (dict(zip(("question", "answer", "accepted"), row, strict=True)) for row in rows)
        (tmp_path / f"{split}.jsonl").write_text("\n".join(map(json.dumps, records)))
    expected = {"held_out_with_rewording_in_train": 1, "share": 0.25, "pairs_in_test": 1}
    assert measure_release(tmp_path)["rules"] == dict.fromkeys(RULES, expected)


def test_measure_release_rejects_directory_without_splits(tmp_path):
    with pytest.raises(SystemExit, match=r"train\.jsonl does not exist"):
        measure_release(tmp_path)
