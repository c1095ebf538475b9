"""Measure what cloning an engine costs, beside clones that each open their own connection.

The baseline is the least that such a clone must do: connect with sqlite3 to the same file, set the
same options and read the schema. Each sample opens an existing database that nothing else has open.
"""

import argparse
import json
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple, Protocol

from lcm_repo import LCMEngine


class Agent(Protocol):
    def clone_for_agent(self) -> "Agent": ...
    def close(self) -> None: ...


class OwnConnection:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = sqlite3.connect(path)
        for setting in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            self._connection.execute(f"PRAGMA {setting}")
        self._connection.execute("SELECT count(*) FROM sqlite_master").fetchall()

    def clone_for_agent(self) -> "OwnConnection":
        return OwnConnection(self._path)

    def close(self) -> None:
        self._connection.close()


class Sample(NamedTuple):
    startup: float
    clones: list[float]
    descriptor_change: int


def descriptors() -> int:
    return len(os.listdir("/proc/self/fd" if os.path.isdir("/proc/self/fd") else "/dev/fd"))


def sample(start: Callable[[Path], Agent], path: Path, clones: int) -> Sample:
    with ExitStack() as stack:

        def timed(make: Callable[[], Agent]) -> tuple[Agent, float]:
            began = time.perf_counter()
            agent = make()
            elapsed = time.perf_counter() - began
            stack.callback(agent.close)
            return agent, elapsed * 1_000

        parent, startup = timed(lambda: start(path))
        before = descriptors()
        times = [timed(parent.clone_for_agent)[1] for _ in range(clones)]
        return Sample(startup, times, descriptors() - before)


def summarise(samples: list[Sample]) -> dict[str, float]:
    return {
        "startup_ms": round(median(each.startup for each in samples), 4),
        "median_clone_ms": round(median(ms for each in samples for ms in each.clones), 4),
        "all_clones_ms": round(median(sum(each.clones) for each in samples), 4),
        "descriptor_change": max(each.descriptor_change for each in samples),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=25)
    parser.add_argument("--clones", type=int, default=10, help="how many are held at once")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if min(options.samples, options.clones) < 1:
        parser.error("--samples and --clones must be at least 1")
    starts: dict[str, Callable[[Path], Agent]] = {"shared": LCMEngine, "baseline": OwnConnection}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.db")
        LCMEngine(path).close()
        results = {
            name: summarise([sample(start, path, options.clones) for _ in range(options.samples)])
            for name, start in starts.items()
        }
    if options.json:
        print(json.dumps({"samples": options.samples, "clones": options.clones, **results}))
        return
    print(f"{'':<20}{'shared':>10}{'baseline':>10}")
    for figure, value in results["shared"].items():
        print(f"{figure:<20}{value:>10}{results['baseline'][figure]:>10}")


if __name__ == "__main__":
    main()
