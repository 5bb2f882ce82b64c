"""Growth of each measurement from the smallest to the largest size, compared with its budget."""

from benchmarks.output import Metrics

# By database backend and name, then by collection size.
type Measurements = dict[tuple[str, str], dict[int, Metrics]]

# Maximum time ratios at 10 times the size. The bulk limit scales linearly for other size ratios.
MAX_BULK_GROWTH, MAX_INTERACTIVE_GROWTH = 15, 2
MAX_MEGABYTES = 1000


def _build_row(backend: str, name: str, by_size: dict[int, Metrics]) -> Metrics:
    sizes = sorted(by_size)
    small, large = by_size[sizes[0]], by_size[sizes[-1]]
    unit, is_bulk = "ms" if "ms" in large else "seconds", large.get("is_bulk", True)
    max_growth = MAX_BULK_GROWTH * sizes[-1] / sizes[0] / 10 if is_bulk else MAX_INTERACTIVE_GROWTH
    growth = round(large[unit] / small[unit], 1) if len(sizes) > 1 and small[unit] else None
    is_exceeded = {
        "time": growth is not None and growth > max_growth,
        "memory": large.get("megabytes", 0) >= MAX_MEGABYTES,
        "queries": not is_bulk and large["queries"] > small["queries"],
    }
    problems = [metrics["problem"] for metrics in by_size.values() if "problem" in metrics]
    return {
        "name": name,
        "store": backend,
        "growth": growth,
        "allowed": max_growth,
        "misses": [*problems, *(budget for budget in is_exceeded if is_exceeded[budget])],
    } | {
        key: [by_size[size].get(key) for size in sizes]
        for key in large
        if key not in ("is_bulk", "problem")
    }


def rank_measurements(measurements: Measurements) -> list[Metrics]:
    """Return report rows: failures first, then by the share of a time or memory budget used."""

    def get_budget_share(row: Metrics) -> float:
        memory_share = row.get("megabytes", [0])[-1] / MAX_MEGABYTES
        return float(max((row["growth"] or 0) / row["allowed"], memory_share))

    rows = [_build_row(*key, by_size) for key, by_size in measurements.items()]
    return sorted(rows, key=lambda row: (not row["misses"], -get_budget_share(row)))
