"""Score MDRiddle's held-out teasers with choices-only models that item selection does not use."""

import argparse
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.commands import create_temporary_runner
from benchmarks.output import Metrics, exit_on_error, print_json
from riddles.checks import CheckSubject, check_options
from riddles.splits import SPLITS, TRAIN
from riddles.text.lexicon import get_synonyms
from tests.support.samples import parse_jsonl

type Record = dict[str, Any]


def list_options(items: Sequence[Record]) -> list[str]:
    return [option for item in items for option in item["choices"]]


def compute_form_features(items: Sequence[Record]) -> NDArray[np.float64]:
    """Return one row per option: length and similarity features, raw and centred per item."""
    rows = []
    for item in items:
        features = []
        for option in item["choices"]:
            others = [other for other in item["choices"] if other != option]
            ratios = [SequenceMatcher(None, option, other).ratio() for other in others]
            features.append(
                [
                    len(option),
                    sum(len(other) < len(option) for other in others),
                    len(set(option).difference(*others)),
                    sum(not character.isalnum() for character in option),
                    *(statistic(ratios) for statistic in (fmean, min, max)),
                    *(word in option for word in ("的", "了", "因为")),
                ]
            )
        rows.append(np.c_[features, features - np.mean(features, 0)])
    return np.concatenate(rows)


def compute_accuracy(items: Sequence[Record], option_scores: Any) -> float:
    """Return the expected accuracy of picking the best option, with ties broken at random."""
    scores = np.reshape(option_scores, (len(items), -1))
    is_best = scores == scores.max(1, keepdims=True)
    hits = is_best[np.arange(len(items)), [item["label"] for item in items]]
    return round(float((hits / is_best.sum(1)).mean()), 3)


def score_models(train: Sequence[Record], held_out: Sequence[Record]) -> dict[str, float]:
    models: dict[str, tuple[Any, Callable[[Sequence[Record]], Any]]] = {
        "gradient_boosting": (HistGradientBoostingClassifier(), compute_form_features),
        "random_forest": (
            RandomForestClassifier(min_samples_leaf=3, random_state=0),
            compute_form_features,
        ),
        "naive_bayes": (
            make_pipeline(CountVectorizer(analyzer="char", ngram_range=(1, 3)), MultinomialNB()),
            list_options,
        ),
        "linear_svm": (
            make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(1, 2)), LinearSVC()),
            list_options,
        ),
    }
    targets = [index == item["label"] for item in train for index in range(len(item["choices"]))]
    accuracies = {"longest": compute_accuracy(held_out, list(map(len, list_options(held_out))))}
    for name, (model, encode) in models.items():
        model.fit(encode(train), targets)
        if hasattr(model, "decision_function"):
            scores = model.decision_function(encode(held_out))
        else:
            scores = model.predict_proba(encode(held_out))[:, 1]
        accuracies[name] = compute_accuracy(held_out, scores)
    return accuracies


def has_faulty_sampled_option(item: Record) -> bool:
    origins = zip(item["choices"], item["origins"], strict=True)
    subject = CheckSubject(
        **{name: item[name] for name in ("type", "question", "hint", "answer")},
        distractors=tuple(option for option, origin in origins if origin == "local"),
        synonyms=get_synonyms(item["answer"]),
    )
    return any(finding.match.option_index is not None for finding in check_options(subject))


def measure_release(paths: Sequence[Path], mode: str, seed: int) -> Metrics:
    with create_temporary_runner() as runner:
        runner.import_files(*paths)
        runner.run_command("export_riddles", "--out", riddles_path := runner.home / "riddles.jsonl")
        runner.run_command("release", "v1", "--distractors", mode, "--seed", seed)
        directory = runner.export_release("v1")
        items = parse_jsonl(b"".join((directory / f"{name}.jsonl").read_bytes() for name in SPLITS))
        riddles = parse_jsonl(riddles_path.read_bytes())
    options = {riddle["id"]: {riddle["answer"], *riddle["distractors"]} for riddle in riddles}
    teasers = [item for item in items if item["type"] == "teaser"]
    held_out = [item for item in teasers if item["split"] != TRAIN]
    return {
        "items": len(items),
        "items_with_a_faulty_sampled_option": sum(map(has_faulty_sampled_option, items)),
        "teasers": len(teasers),
        "altered_teasers": sum(set(item["choices"]) != options[item["id"]] for item in teasers),
        "held_out_teasers": len(held_out),
        "accuracy": score_models([item for item in teasers if item["split"] == TRAIN], held_out),
    }


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="MDRiddle's workbooks")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--modes", nargs="+", default=["keep", "balanced", "hard"])
    arguments = parser.parse_args()
    results = {
        f"{mode}, seed {seed}": measure_release(arguments.files, mode, seed)
        for mode in arguments.modes
        for seed in arguments.seeds
    }
    print_json(results)


if __name__ == "__main__":
    main()
