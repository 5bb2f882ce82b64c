import pytest

from evaluation.services.label_errors import flag_label_errors
from riddles.models import Collection, Flag
from riddles.text.components import load_decompositions
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ignore_progress
from tests.support.actions import import_rows
from tests.support.samples import CHARACTERS, generate_rows


def test_flag_label_errors_ranks_wrong_label_first(db):
    decompositions = load_decompositions()
    answers = [character for character in CHARACTERS if decompositions.get(character)] * 9
    rows = [
        {
            "type": "character",
            "question": "".join(decompositions[answer][0]) + row["question"][:4],
            "answer": answer,
        }
        for row, answer in zip(generate_rows(240), answers, strict=False)
    ]
    import_rows(rows[:20])
    collection = Collection.get_by_name("main")
    with pytest.raises(ApplicationError, match="at least 200 character riddles; main has 20"):
        flag_label_errors(collection, ignore_progress)
    mislabelled = {"type": "character", "question": "日月相伴而行", "answer": "鲜"}
    import_rows([*rows[20:], mislabelled], "more.jsonl")
    first = flag_label_errors(collection, ignore_progress)[0]
    assert (first.riddle.answer, first.option) == ("鲜", "明")
    assert Flag.objects.filter(riddle=first.riddle, option="明").exists()
