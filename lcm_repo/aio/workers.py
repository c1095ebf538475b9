"""One bounded pool of threads for the process, independent of any event loop.

A call that waits for a lock keeps its thread, so threads are rationed: a lane (one owner) may have
a few, a resource (one database) some more, and part of the pool is kept for resources that have
none. A stuck lane or resource therefore queues only its own calls.
"""

import asyncio
import contextvars
import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from lcm_repo.errors import StoreBusy
from lcm_repo.storage import posix

T = TypeVar("T")

MOST_THREADS = 64
_SHARED_THREADS = 32
_PER_RESOURCE = 12
_IDLE_SECONDS = 5.0


class Lane(NamedTuple):
    """Calls that tend to wait for the same thing. They start in order, `width` at a time."""

    resource: Hashable
    name: Hashable = None
    width: int = 4


class _Job(NamedTuple):
    lane: Lane
    action: Callable[[], Any]
    future: Future[Any]


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start empty, as a forked child must: its parent's threads and calls are not its own."""
        self._lock = threading.Lock()
        self._waiting: dict[Lane, deque[_Job]] = {}
        self._ready: SimpleQueue[_Job] = SimpleQueue()
        self._by_lane: Counter[Lane] = Counter()
        self._by_resource: Counter[Hashable] = Counter()
        self._busy = 0
        self._threads = 0

    def submit(self, lane: Lane, action: Callable[[], T]) -> Future[T]:
        """The future can be cancelled for as long as the call is queued."""
        job = _Job(lane, action, Future())
        with self._lock:
            if self._has_room(lane):
                self._have_idle_thread()  # first, so that a failure leaves nothing queued
            self._waiting.setdefault(lane, deque()).append(job)
            self._start_one(lane)
        return job.future

    def _has_room(self, lane: Lane) -> bool:
        running = self._by_resource[lane.resource]
        return (
            self._by_lane[lane] < lane.width
            and running < _PER_RESOURCE
            and self._busy < (_SHARED_THREADS if running else MOST_THREADS)
        )

    def _have_idle_thread(self) -> None:
        if self._threads == self._busy:
            threading.Thread(target=self._work, name="lcm-repo-worker", daemon=True).start()
            self._threads += 1

    def _start_one(self, lane: Lane) -> None:
        if not self._has_room(lane):
            return
        self._have_idle_thread()
        queue = self._waiting.pop(lane)
        while queue:
            job = queue.popleft()
            if job.future.set_running_or_notify_cancel():
                self._tally(lane, 1)
                self._ready.put(job)
                if queue:
                    self._waiting[lane] = queue  # at the back, so that lanes take turns
                return

    def _tally(self, lane: Lane, change: int) -> None:
        self._busy += change
        self._by_lane[lane] += change
        self._by_resource[lane.resource] += change
        if not self._by_lane[lane]:
            del self._by_lane[lane]
        if not self._by_resource[lane.resource]:
            del self._by_resource[lane.resource]

    def _work(self) -> None:
        while self._serve():
            pass

    def _serve(self) -> bool:
        """Run one job. In a call of its own, so that an idle thread keeps no handle alive."""
        try:
            lane, action, future = self._ready.get(timeout=_IDLE_SECONDS)
        except Empty:
            return self._still_needed()
        try:
            report = partial(future.set_result, action())
        except BaseException as error:  # noqa: BLE001 - raised in the caller's task
            report = partial(future.set_exception, error)
        # Before the caller wakes, so that its next call finds this thread free.
        # If the system refuses a further thread, that call waits for one of those that exist.
        with self._lock, suppress(RuntimeError):
            self._tally(lane, -1)
            for waiting in tuple(self._waiting):
                self._start_one(waiting)
        del action
        report()
        del report, future  # a traceback holds this frame, and would otherwise form a cycle
        return True

    def _still_needed(self) -> bool:
        with self._lock:
            needed = self._threads == self._busy
            self._threads -= not needed
        return needed


_pool = _Pool()
posix.on_fork(lambda: None, lambda: None, _pool.reset)


def submit(lane: Lane, action: Callable[[], T]) -> Future[T]:
    """Queue `action`, with the caller's context variables."""
    return _pool.submit(lane, partial(contextvars.copy_context().run, action))


async def run(lane: Lane, action: Callable[[], T], patience: float | None = None) -> T:
    """Call `action` on a worker. If the task is cancelled first, it is never called."""
    future = submit(lane, action)
    try:
        return await result_of(future, patience)
    finally:
        future.cancel()
        del future


async def result_of(future: Future[T], patience: float | None = None) -> T:
    """Wait for a call. One that is still queued after `patience` seconds raises `StoreBusy`."""
    loop = asyncio.get_running_loop()
    finished = asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed, and nobody is waiting
            loop.call_soon_threadsafe(finished.set)

    future.add_done_callback(wake)
    timer = None if patience is None else loop.call_later(patience, future.cancel)
    try:
        await finished.wait()
        if future.cancelled():
            raise StoreBusy(
                "timed out waiting behind earlier calls on this database; keep transactions "
                "short, or open the store with a larger timeout"
            )
        return future.result()
    finally:
        if timer is not None:
            timer.cancel()
        del future
