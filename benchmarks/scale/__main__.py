"""Time every command, page and endpoint at two sizes on both databases; list the worst first."""

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.mdriddle import DATA_DIRECTORY
from benchmarks.output import describe_machine, exit_on_error, print_json
from benchmarks.scale.corpus import write_corpus
from benchmarks.scale.databases import BACKENDS, POSTGRESQL, Database, run_temporary_postgres
from benchmarks.scale.export_comparison import compare_exports
from benchmarks.scale.growth import Measurements, rank_measurements
from benchmarks.scale.steps import STEPS, describe_untimed_work, measure_pages, measure_step

PAGES_STEP, PEER_STEP = "pages", "label_studio"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run scale", description=__doc__)
    add_option, names = parser.add_argument, [*(step.name for step in STEPS), PAGES_STEP, PEER_STEP]
    add_option("--data", type=Path, default=DATA_DIRECTORY)
    add_option("--store", dest="backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    add_option("--size", dest="sizes", nargs="+", type=int, default=[18_000, 180_000], metavar="N")
    add_option("--step", nargs="+", choices=names, metavar="STEP", help="only these: %(choices)s")
    add_option("--skip", nargs="+", choices=names, metavar="STEP", default=[])
    add_option("--page", nargs="+", default=[], metavar="NAME", help="only these URL names")
    add_option("--limit", type=float, default=900, metavar="SECONDS", help="timeout per step")
    add_option("--in-turn", action="store_true", help="measure the databases sequentially")
    add_option("--keep", type=Path, metavar="DIR", help="reuse data in DIR; `import` resets it")
    add_option("--server", default="", metavar="URL", help="PostgreSQL for the databases scale_N")
    arguments = parser.parse_args()
    default_names = set(names) - {step.name for step in STEPS if step.trains_glyph}
    arguments.step = set(arguments.step or default_names) - set(arguments.skip)
    return arguments


def _measure_backend(
    backend: str, corpora: dict[int, list[Path]], directory: Path, arguments: argparse.Namespace
) -> Measurements:
    measurements: Measurements = defaultdict(dict)
    databases = {
        size: Database(backend, str(size), directory, arguments.server) for size in corpora
    }
    for size, database in databases.items():
        if "import" in arguments.step:
            database.reset_data()
        for step in (step for step in STEPS if step.name in arguments.step):
            metrics = measure_step(step, database, corpora[size], arguments.limit)
            if step.is_timed or "problem" in metrics:
                measurements[backend, step.name][size] = metrics
    if PAGES_STEP in arguments.step:
        for size, name, metrics in measure_pages(databases, arguments.page):
            measurements[backend, name][size] = metrics
    return measurements


def _measure_backends(arguments: argparse.Namespace) -> Measurements:
    with ExitStack() as stack:
        directory = (arguments.keep or Path(stack.enter_context(TemporaryDirectory()))).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        if POSTGRESQL in arguments.backends and not arguments.server:
            arguments.server = stack.enter_context(run_temporary_postgres())
        # Use a subprocess, because the measured processes inherit this one's peak memory.
        with ProcessPoolExecutor(1) as processes:
            write = partial(write_corpus, data_directory=arguments.data, output_directory=directory)
            corpora = dict(zip(arguments.sizes, processes.map(write, arguments.sizes), strict=True))
        measure = partial(
            _measure_backend, corpora=corpora, directory=directory, arguments=arguments
        )
        with ThreadPoolExecutor(1 if arguments.in_turn else len(BACKENDS)) as threads:
            results = threads.map(measure, arguments.backends)
            return {key: by_size for result in results for key, by_size in result.items()}


@exit_on_error()
def main() -> None:
    arguments, machine = _parse_arguments(), describe_machine()
    seconds, ratios = compare_exports(arguments.data) if PEER_STEP in arguments.step else ({}, {})
    rows = rank_measurements(_measure_backends(arguments)) if arguments.step != {PEER_STEP} else []
    print_json(
        {
            "machine": machine,
            "sizes": sorted(arguments.sizes),
            "ratios": ratios,
            "export_seconds": seconds,
            "timed": len(rows),
            "missed": sum(bool(row["misses"]) for row in rows),
            "not_timed": describe_untimed_work(arguments.step),
            "worst_first": rows,
        }
    )


if __name__ == "__main__":
    main()
