from riddles.models import Flag
from tests.evaluation.helpers import list_test_items, upload_run
from tests.support.actions import run_queued_jobs


def test_second_answer_flag_needs_five_runs_and_is_withdrawn_later(release):
    item = list_test_items(release)[0]
    for index in range(5):
        assert not Flag.objects.filter(check_id="beats-key").exists()
        upload_run(release, f"model {index}", [0])
        run_queued_jobs()
    flag = Flag.objects.get(check_id="beats-key", state="open")
    assert (flag.riddle, flag.option) == (item.riddle, item.choices[(item.label + 1) % 5])
    assert not flag.blocking and "5 strong solvers" in flag.message
    for index in range(5):
        upload_run(release, f"later {index}")
    run_queued_jobs()
    assert Flag.objects.get(pk=flag.pk).state == "withdrawn"


def test_weak_distractor_flag_needs_59_answers(release):
    flags = Flag.objects.filter(check_id="unpicked")
    for index in range(59):
        if index == 58:
            run_queued_jobs()
            assert not flags.exists()
        upload_run(release, f"model {index}", [0] if index < 3 else [], offset=1 + index)
    run_queued_jobs()
    assert flags.count() == 19 * 4 + 1
