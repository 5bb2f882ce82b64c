"""Progress reporting for long operations, in jobs and commands alike."""

from collections.abc import Callable, Iterator, Sequence

# Called with (stage, done, total). It may raise to cancel the operation.
ProgressCallback = Callable[[str, int, int], None]


def ignore_progress(stage: str, done: int, total: int) -> None:
    """Discard a progress report; this is the default `ProgressCallback`."""


def track_progress[T](items: Sequence[T], stage: str, progress: ProgressCallback) -> Iterator[T]:
    """Yield `items`, calling `progress` every 250 items and at the end."""
    for index, item in enumerate(items):
        if index % 250 == 0:
            progress(stage, index, len(items))
        yield item
    progress(stage, len(items), len(items))
