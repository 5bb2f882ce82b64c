import pytest
from django.core.management import CommandError

from annotation.services.reviews import FlagResolution, resolve_flag
from annotation.services.scans import scan_collection
from riddles.models import Collection, Flag, OffensiveTerm, Riddle
from riddles.services.offensive_terms import update_offensive_flags
from riddlesmith.jobs.models import Job
from riddlesmith.progress import ignore_progress
from tests.support.actions import (
    get_riddle,
    import_rows,
    make_release,
    run_command,
    run_queued_jobs,
)
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, generate_rows

pytestmark = pytest.mark.django_db
OFFENSIVE_OPTIONS = ["王八蛋", *FISH_OPTIONS[1:]]


def get_flag():
    return Flag.objects.get(kind=Flag.Kind.UNSUITABLE)


@pytest.mark.parametrize(
    "fields",
    [
        {"question": "王八蛋不吃什么鱼？"},
        {"hint": "打一王八蛋"},
        {"answer": "王八蛋"},
        {"accepted": ["王八蛋"]},
        {"explanation": "问这个的是王八蛋。"},
        {"distractors": OFFENSIVE_OPTIONS},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_import_blocks_riddle_with_term_in_any_field(fields):
    import_rows([FISH | fields, HORSE])
    flag = get_flag()
    assert "王八蛋" in flag.message and list(Riddle.objects.filter(held=True)) == [flag.riddle]


def test_import_flags_text_that_a_duplicate_supplies():
    import_rows([FISH])
    import_rows([FISH | {"explanation": "王八蛋"}])
    assert get_riddle(FISH).held


def test_resampled_option_is_flagged_without_blocking_riddle():
    import_rows(
        [{"type": "character", "question": "日月同辉", "choices": ["明", "肏"], "label": 0}]
    )
    assert (get_flag().option, get_flag().riddle.held) == ("肏", False)


def test_riddle_is_released_only_after_dismissal(reviewer):
    row = generate_rows(1, seed=1, explanation="王八蛋")[0]
    import_rows([row, *generate_rows(100)])
    assert not make_release("v1").items.filter(riddle=get_riddle(row)).exists()
    resolve_flag(reviewer, get_flag(), FlagResolution("dismiss"))
    assert update_offensive_flags(Collection.get_by_name("main")) == 0
    assert make_release("v2").items.filter(riddle=get_riddle(row)).exists()


def test_edit_resolves_flag_only_if_the_term_is_removed(reviewer):
    import_rows([FISH | {"explanation": "王八蛋"}])
    resolve_flag(reviewer, get_flag(), FlagResolution("edit", fields={"explanation": "还是王八蛋"}))
    assert get_riddle(FISH).held
    resolve_flag(reviewer, get_flag(), FlagResolution("edit", fields={"explanation": "木头做的"}))
    assert not get_riddle(FISH).held


def test_option_replacement_resolves_flag(reviewer):
    import_rows([FISH | {"choices": ["木鱼", *OFFENSIVE_OPTIONS], "label": 0}])
    resolve_flag(reviewer, get_flag(), FlagResolution("replace", replacement="草鱼"))
    assert update_offensive_flags(Collection.get_by_name("main")) == 0
    assert not get_riddle(FISH).held


def test_update_flags_riddles_that_were_stored_unchecked():
    import_rows([FISH, HORSE])
    Riddle.objects.filter(answer="木鱼").update(explanation="王八蛋")
    assert update_offensive_flags(Collection.get_by_name("main")) == 1
    assert get_riddle(FISH).held and not get_riddle(HORSE).held


def test_command_adds_and_removes_terms_in_every_collection():
    import_rows([FISH, HORSE])
    import_rows([FISH], collection="second")
    output = run_command("offensive_terms", "--add", "木魚", "木鱼 ", "--json")
    assert (output["added"], output["flags_opened"]) == (["木鱼"], 2)
    assert "Added terms: none" in run_command("offensive_terms", "--remove", "木魚")
    assert not Riddle.objects.filter(held=True).exists()
    run_command("offensive_terms", "--add", "木鱼")
    import_rows([FISH], collection="third")
    assert list(Riddle.objects.filter(held=True).values_list("answer", flat=True)) == ["木鱼"] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--add", " "], "at least one"),
        (["--add", "木鱼", "？"], "no letter"),
        (["--add", "鱼" * 51], "limit is 50"),
        (["--add", "鱼\0"], "invalid character"),
        (["--remove", "王八蛋"], "not one of the added"),
    ],
)
def test_command_rejects_invalid_terms(arguments, message):
    with pytest.raises(CommandError, match=message):
        run_command("offensive_terms", *arguments)
    assert OffensiveTerm.list_texts() == []


def test_page_adds_and_removes_terms_through_a_job(lead, make_client):
    import_rows([FISH])
    Job.objects.all().delete()  # The import's follow-up jobs are slow and irrelevant here.
    client = make_client(lead)
    client.post("/review/terms/add/", {"terms": "木鱼\r\n\r\n铁鱼"})
    run_queued_jobs()
    assert client.get("/review/terms/").context["added_terms"] == ["木鱼", "铁鱼"]
    assert get_riddle(FISH).held
    client.post("/review/terms/remove/", {"term": "木鱼"})
    run_queued_jobs()
    assert not get_riddle(FISH).held


def test_scan_flags_riddles_that_predate_a_term():
    import_rows([FISH, HORSE])
    OffensiveTerm.objects.create(text="木鱼")
    assert scan_collection(Collection.get_by_name("main"), ignore_progress) == 1
    assert get_riddle(FISH).held and not get_riddle(HORSE).held


def test_offensive_imported_option_excludes_riddle_only_where_it_is_kept():
    row = {"type": "character", "question": "七十二小时", "choices": list("晶肏山水火"), "label": 0}
    import_rows([*generate_rows(20), row])
    assert [record["reason"] for record in make_release(mode="keep").left_out] == ["flagged"]
    assert "肏" not in make_release("v2").items.get(question=row["question"]).choices


def test_answer_of_blocked_riddle_is_never_sampled():
    import_rows(
        [
            *generate_rows(6, "other"),
            {"type": "other", "question": "什么蛋最坏", "answer": "王八蛋"},
        ]
    )
    items = make_release().items.all()
    assert len(items) == 6 and not any("王八蛋" in item.choices for item in items)


def test_page_keeps_input_if_one_term_is_invalid(lead, make_client):
    response = make_client(lead).post("/review/terms/add/", {"terms": "木马\n！！"})
    assert response.status_code == 400 and "木马\n！！</textarea>" in response.text
