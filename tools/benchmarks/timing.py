"""Timing, and printing what was timed."""

import statistics
import time
from collections.abc import Callable, Sequence


def mean_seconds(action: Callable[[], object], times: int = 1) -> float:
    """The mean of so many calls, so that work deferred to an occasional call is counted."""
    start = time.perf_counter()
    for _ in range(times):
        action()
    return (time.perf_counter() - start) / times


def median_seconds(action: Callable[[], object], times: int = 1) -> float:
    action()
    return statistics.median(mean_seconds(action, times) for _ in range(9))


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def with_spread(samples: Sequence[float]) -> str:
    """The median, and half the interquartile range as a share of it."""
    median = statistics.median(samples)
    if len(samples) < 2:
        return duration(median)
    low, _, high = statistics.quantiles(samples, method="inclusive")
    return f"{duration(median)} ±{(high - low) / 2 / median:.0%}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: object) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))
