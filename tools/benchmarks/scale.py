"""What each operation costs as one database grows, and what the long operations hold up."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from unittest.mock import patch

import lcm_repo
from benchmarks import corpus
from benchmarks.corpus import Body, Conversation
from benchmarks.timing import duration, mean_seconds, median_seconds, print_header, print_row
from lcm_repo.cli import main
from lcm_repo.storage.path_lock import PathLock

_RARE_WORD = "zeppelin"
_COMMAND = (sys.executable, "-m", "lcm_repo")


class _Database:
    """Sessions of about 20 messages, a long one with 1.5% of all, and a small second owner."""

    def __init__(self, target: str, conversations: list[Conversation], size: int) -> None:
        self.target = target
        bodies = chain.from_iterable(corpus.endless(conversations))
        self._turns = (body for body in bodies if body.get("role") != "system")
        with lcm_repo.open(target, durability="normal") as store:
            self._fill(store, size)

    def _take(self, count: int) -> list[Body]:
        return list(islice(self._turns, count))

    def _fill(self, store: lcm_repo.Store, size: int) -> None:
        extend = store.messages.extend
        extend("rare", [{"role": "user", "content": f"A {_RARE_WORD}!"}] * 5)
        with store.clone(owner="small") as small:
            small.messages.extend("only", self._take(500))
        for thousand in range(size // 1_000):
            with store.transaction():
                for number in range(thousand * 50, thousand * 50 + 50):
                    extend(f"session-{number}", self._take(20 if number % 10 else 17))
                extend("long", self._take(15))
        with lcm_repo.LCMEngine(store, max_tokens=8_000) as engine:
            engine.start_session("long")
            engine.context()
        store.messages.search(_RARE_WORD)

    def measure(self) -> dict[str, float]:
        """One round. Nothing else has the database open, so `open` makes a new connection."""
        timings = {"open": mean_seconds(lambda: lcm_repo.open(self.target).close(), 5)}
        with lcm_repo.LCMEngine(self.target, max_tokens=8_000) as engine:
            store, messages = engine.store, engine.store.messages
            engine.start_session("long")
            with store.clone(owner="small") as small:
                actions: dict[str, Callable[[], object]] = {
                    "tail of 50": lambda: messages.tail("long", 50),
                    "window of 8,000 tokens": lambda: messages.window("long", max_tokens=8_000),
                    "a page of `recent`": store.sessions.recent,
                    "search for a rare word": lambda: messages.search(_RARE_WORD),
                    "search in one session": lambda: messages.search("the", session_id="session-7"),
                    "search by a small owner": lambda: small.messages.search("the"),
                    "search for the commonest word": lambda: messages.search("the"),
                    "`context()`": engine.context,
                }
                timings.update((name, median_seconds(act, 3)) for name, act in actions.items())
            timings["append"] = mean_seconds(
                lambda: messages.append("session-0", next(self._turns)), 256
            )
        return timings


@contextmanager
def _lock_holds() -> Iterator[list[float]]:
    """Collects how long each holding of a path lock lasts."""
    holds: list[float] = []
    since: list[float] = []
    acquire, release = PathLock.acquire, PathLock.release

    def timed_acquire(lock: PathLock, deadline: float) -> None:
        acquire(lock, deadline)
        since.append(time.perf_counter())

    def timed_release(lock: PathLock) -> None:
        if since:
            holds.append(time.perf_counter() - since[0])
            since.clear()
        release(lock)

    with patch.multiple(PathLock, acquire=timed_acquire, release=timed_release):
        yield holds


def _run(*arguments: object, output: Path | None = None) -> str:
    """Run the command line. Returns its time and its peak memory."""
    start = time.perf_counter()
    with open(output or os.devnull, "wb") as sink:
        child = subprocess.Popen([*_COMMAND, *map(str, arguments)], stdout=sink)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"lcm-repo {arguments[0]} failed")
    return f"{duration(time.perf_counter() - start)}, {usage.ru_maxrss / 1024:.0f} MiB at most"


def _long_work(folder: Path, target: str, append: float) -> None:
    def held(name: str, holds: Sequence[float]) -> None:
        longest, usual = max(holds), sorted(holds)[len(holds) * 99 // 100]
        figures = f"{duration(longest)} ({longest / append:.0f} appends); 99%: {duration(usual)}"
        print_row(f"Longest lock: {name}", figures)

    transcript, sample = folder / "all.jsonl", folder / "sample.jsonl"
    print_header("Long work, at the largest size", "Cost")
    print_row("`export`", _run("export", "--db", target, output=transcript))
    print_row("`import`", _run("import", transcript, "--db", folder / "imported.db"))
    with transcript.open("rb") as lines:
        sample.write_bytes(b"".join(islice(lines, 2_000)))
    importing = ["import", str(sample), "--db", target, "--owner", "copy"]
    with lcm_repo.open(target) as store:
        with _lock_holds() as holds:
            store.messages.search("the")
        held("search for the commonest word", holds)
        with _lock_holds() as holds, redirect_stdout(sys.stderr):
            main(importing)
        held("import of 2,000 sessions", holds)
        with _lock_holds() as holds:
            store.prune(older_than=timedelta(0), dry_run=False)
        held("prune of every session", holds)


def _start_up() -> None:
    for name, command in (
        ("`python -c pass`", [sys.executable, "-c", "pass"]),
        ("`import lcm_repo.store`", [sys.executable, "-c", "import lcm_repo.store"]),
        ("`lcm-repo --help`", [*_COMMAND, "--help"]),
    ):
        run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
        print_row(name, duration(median_seconds(run)))


def report(
    folder: Path,
    conversations: list[Conversation],
    sizes: list[int],
    rounds: int,
    postgres: str | None,
) -> None:
    """Print Markdown tables. The sizes take turns within each round, so noise hits all alike."""

    def target(size: int) -> str:
        if postgres:
            return f"{postgres}{'&' if '?' in postgres else '?'}schema=size_{size}"
        return str(folder / f"{size}.db")

    databases = [_Database(target(size), conversations, size) for size in sizes]
    measured = [[each.measure() for each in databases] for _ in range(rounds)]
    print_header("Messages stored", *(f"{size:,}" for size in sizes), "Growth")
    for name in measured[0][0]:
        by_round = [[timings[name] for timings in each] for each in measured]
        medians = map(statistics.median, zip(*by_round, strict=True))
        growth = statistics.median(each[-1] / each[0] for each in by_round)
        print_row(name, *map(duration, medians), f"{growth:.1f}×")
    if not postgres:
        print()
        append = statistics.median(each[-1]["append"] for each in measured)
        _long_work(folder, databases[-1].target, append)
        _start_up()
