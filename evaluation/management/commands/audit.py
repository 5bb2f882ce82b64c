from argparse import ArgumentParser
from typing import Any, override

from evaluation.reports.probe_descriptions import describe_probe_result
from evaluation.services.audits import check_tokenizer
from riddles.models import Release
from riddles.splits import TRAIN
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Search a release or a draft for leaks. The exit status is 0 even if it finds some."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the release name, `--collection`, `--download-tokenizer` and `--json`."""
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--collection", metavar="NAME")
        parser.add_argument("--download-tokenizer", action="store_true", help="from the model hub")
        parser.add_argument("--json", action="store_true")

    @override
    def handle(self, *args: Any, name: str, **options: Any) -> None:
        """Print whether a release's answers can be guessed without solving the riddles.

        Also report questions shared between splits, and options that the tokenizer confuses.
        """
        release = Release.get_by_name(name, options["collection"])
        with show_progress_bars() as progress:
            findings = check_tokenizer(release, progress, options["download_tokenizer"]).findings
        probes = [describe_probe_result(result, release) for result in findings["probes"]]
        if options["json"]:
            header = {"release": name, "hash": release.hash or None}
            self.write_json(header | findings | {"probes": probes})
            return
        self.stdout.write("Accuracy on validation and test, with the training split beside it:")
        for probe in probes:
            self.print_probe(probe, release)
        self.stdout.write(
            "Questions in two splits: {same:,}; nearly the same: {near:,}. Held-out items with a "
            "rewording in training: {reworded:,}.".format(**findings["straddling"])
        )
        if tokenizer := findings["tokenizer"]:
            message = "Items whose answer {model} cannot tell from another option: {items:,}."
            self.stdout.write(message.format(**tokenizer))
        else:
            self.stdout.write(
                "The tokenizer check was skipped. Add --download-tokenizer to run it."
            )

    def print_probe(self, probe: dict[str, Any], release: Release) -> None:
        """Print a guessing heuristic's accuracy, with a fix and example if it beats chance."""
        low, high = probe["interval"]
        train = "-" if probe["train_accuracy"] is None else f"{probe['train_accuracy']:.1%}"
        self.stdout.write(
            f"{probe['type']:10}{probe['name']:19}{probe['accuracy']:6.1%}"
            f" ({low:.1%} to {high:.1%}) of {probe['items']:,}  chance {probe['chance']:.1%}"
            f"  train {train}{'  LEAK' if probe['leak'] else ''}"
            f"{'  (no held-out items)' if probe['splits'] == TRAIN else ''}"
        )
        if probe["leak"]:
            item = release.items.get(uid=probe["examples"][0])
            answer = item.choices[item.label]
            self.stdout.write(f"    {probe['explanation']} {probe['remedy']}")
            self.stdout.write(f"    {item.question} {' / '.join(item.choices)} → {answer}")
