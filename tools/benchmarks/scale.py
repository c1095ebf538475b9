"""What each operation costs as one database grows, and what the long operations hold up."""

import os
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
from benchmarks.timing import duration, median_seconds, print_header, print_row
from lcm_repo.cli import main
from lcm_repo.storage.path_lock import PathLock

_SESSION_LENGTH = 20
_LONG_SHARE = 0.015
_RARE_WORD = "zeppelin"
_COMMAND = (sys.executable, "-m", "lcm_repo")


class _Growing:
    """Sessions of 20 messages, one long session with 1.5% of all, and a small second owner."""

    def __init__(self, target: str, conversations: list[Conversation]) -> None:
        self._target = target
        bodies = chain.from_iterable(corpus.endless(conversations))
        self._turns = (body for body in bodies if body.get("role") != "system")
        self._sessions = self._long = 0
        with lcm_repo.open(target) as store, store.clone(owner="small") as small:
            store.messages.extend("rare", [{"role": "user", "content": f"A {_RARE_WORD}!"}] * 5)
            small.messages.extend("only", self._take(500))

    def _take(self, count: int) -> list[Body]:
        return list(islice(self._turns, count))

    def grow_to(self, size: int) -> None:
        with lcm_repo.open(self._target, durability="normal") as store:
            while (stored := self._sessions * _SESSION_LENGTH + self._long) < size:
                with store.transaction():
                    for number in range(self._sessions, self._sessions + 50):
                        store.messages.extend(f"session-{number}", self._take(_SESSION_LENGTH))
                    self._sessions += 50
                    more = max(1, int((stored + 1_000) * _LONG_SHARE) - self._long)
                    self._long += len(store.messages.extend("long", self._take(more)))
            store.messages.search(_RARE_WORD)

    def measure(self) -> dict[str, float]:
        timings = {"open": median_seconds(lambda: lcm_repo.open(self._target).close(), 5)}
        with lcm_repo.LCMEngine(self._target, max_tokens=8_000) as engine:
            store, messages = engine.store, engine.store.messages
            engine.start_session("long")
            engine.context()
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
                timings.update((name, median_seconds(act, 10)) for name, act in actions.items())
            timings["append"] = median_seconds(
                lambda: messages.append("session-0", next(self._turns)), 256, rounds=5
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
    folder: Path, conversations: list[Conversation], sizes: list[int], postgres: str | None
) -> None:
    """Print Markdown tables."""
    target = postgres or str(folder / "growing.db")
    database = _Growing(target, conversations)
    columns = []
    for size in sizes:
        database.grow_to(size)
        columns.append(database.measure())
    print_header("Messages stored", *(f"{size:,}" for size in sizes), "Growth")
    for name in columns[0]:
        timings = [column[name] for column in columns]
        print_row(name, *map(duration, timings), f"{timings[-1] / timings[0]:.1f}×")
    if not postgres:
        print()
        _long_work(folder, target, columns[-1]["append"])
        _start_up()
