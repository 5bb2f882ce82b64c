from argparse import ArgumentParser
from pathlib import Path
from typing import Any, override

from evaluation.reports.static_export import check_report_directory, write_report
from evaluation.selectors.runs import get_release_jobs
from evaluation.services import reproduction
from riddles.models import Collection, Release
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.runner import run_jobs_inline
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Reproduce the paper on a collection: a release, its experiments, and the report."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the collection, report directory, quick mode and duration estimate options."""
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")
        parser.add_argument("--quick", action="store_true", help="one baseline, on fewer riddles")
        parser.add_argument("--estimate", action="store_true", help="only estimate the duration")
        parser.add_argument("--out", type=Path, metavar="DIR", help="default: NAME-report")

    @override
    def handle(self, *args: Any, quick: bool, out: Path | None, **options: Any) -> None:
        """Estimate the duration, then run the paper's experiments and write their report."""
        collection = Collection.get_by_name(options["collection"])
        collection.require_riddles()
        out = out or Path(f"{reproduction.get_next_release_name(collection)}-report")
        if not options["estimate"]:  # Fail before training, not after it.
            check_report_directory(out)
        self.stderr.write("Timing a few training steps…", str)
        with show_progress_bars() as progress:
            throughput = reproduction.record_throughput(progress)
        if throughput.problem:
            self.stdout.write(f"The paper's baselines will be left out. {throughput.problem}")
        duration = reproduction.describe_duration(collection, quick, throughput)
        self.stdout.write(f"On this machine it will take {duration}.")
        self.stdout.flush()
        if options["estimate"]:
            return

        job = reproduction.request_reproduction(collection, quick, throughput, None, publish=False)
        release = Release.objects.get(pk=job.arguments["release"])
        with show_progress_bars() as progress:
            print_count = self.print_remaining_jobs
            run_jobs_inline(lambda: [job, *get_release_jobs(release)], progress, print_count)
        if job.state != job.State.DONE:
            raise ApplicationError(job.error or f"Job {job.pk} was cancelled.")
        for error in set(get_release_jobs(release).values_list("error", flat=True)) - {""}:
            self.stdout.write(f"Not run: {error}")
        release.refresh_from_db()
        index_path = write_report(release, out)
        self.stdout.write(f"The report on {release.name} is {index_path}")
