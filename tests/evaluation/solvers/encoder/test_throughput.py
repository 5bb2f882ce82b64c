from evaluation.solvers.encoder.throughput import measure_throughput


def test_measure_throughput_reports_progress_and_durations(bert_path):
    reports = []
    seconds = measure_throughput(bert_path, lambda done, total: reports.append((done, total)))
    assert reports == [(done, 10) for done in range(1, 11)]
    assert seconds.keys() == {"device", "loading", "step", "trained", "scored"}
    assert seconds["loading"] > 0 and seconds["scored"] > 0
