from collections import Counter

from tests.evaluation.helpers import get_table_texts, upload_run
from tests.support.actions import import_rows, make_release, post_distractors, run_command
from tests.support.samples import FISH, FISH_OPTIONS, generate_rows


def test_statistics_account_for_every_imported_row(annotator, make_client):
    english = {"type": "teaser", "question": "最长的单词是什么？", "answer": "smiles"}
    import_rows([FISH])
    post_distractors(make_client(annotator), FISH_OPTIONS)
    rows = generate_rows(50) + generate_rows(20, "teaser")
    import_rows([*rows, FISH, english, {"question": "没有谜底"}])
    release = make_release(include_unwritten=True)
    import_rows(generate_rows(5, seed=1))
    funnel = [row[1:] for row in get_table_texts(release, "funnel")]
    assert funnel == [["–", "74"], ["1", "73"], ["1", "72"], ["0", "72"], ["–", "72"]]
    types = get_table_texts(release, "types")
    assert types == [["Character riddle", "50", "69.4%"], ["Brain teaser", "22", "30.6%"]]
    splits = get_table_texts(release, "splits")
    assert splits[0] == ["Character riddle", "Train", "40", "7.0", "7", "1.0", "1"]
    assert get_table_texts(release, "foreign")[1] == ["Brain teaser", "1", "4.5%", "smiles"]
    origin_counts = Counter()
    for origin, _kind, count, _percent in get_table_texts(release, "origins"):
        origin_counts[origin] += int(count)
    assert origin_counts == {"Written here": 4, "Sampled": 71 * 4}
    answer, count = get_table_texts(release, "answers")[0]
    assert release.items.filter(answer=answer).count() == int(count) > 1


def test_leaderboard_ranks_only_its_release_and_updates_with_new_runs(release):
    upload_run(release, "weak", range(10))
    upload_run(make_release("v2", seed=1), "elsewhere")
    names = [row[0] for row in get_table_texts(release, "leaderboard")]
    assert names == ["Items", "Chance", "weak"]
    upload_run(release, "partial", riddle_type="teaser")
    upload_run(release, "strong", [0])
    rows = [row[:2] for row in get_table_texts(release, "leaderboard")[1:]]
    assert rows == [["Chance", "20.0%"], ["strong", "95.0%"], ["weak", "50.0%"], ["partial", "–"]]
    paired_test = get_table_texts(release, "paired")[0]
    assert paired_test == ["strong", "weak", "20", "9", "0", "0.004", "Yes"]


def test_leaderboard_averages_distinct_seeds(release):
    arguments = ("evaluate", "v1", "--solver", "random", "--json", "--seed")
    accuracies = [run_command(*arguments, seed)["accuracy"] for seed in (0, 1, 1)]
    rows = [row[:2] for row in get_table_texts(release, "leaderboard")[2:]]
    assert rows == [["random", f"{(accuracies[0] + accuracies[1]) / 2:.1%}"]]
