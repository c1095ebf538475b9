"""Lets writes that are waiting for one file share a transaction, and so one wait for the disk."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from lcm_repo.errors import Error, StoreUnavailable
from lcm_repo.storage.path_lock import time_left
from lcm_repo.storage.unit_of_work import UnitOfWork

T = TypeVar("T")
Action = Callable[[UnitOfWork], T]


class _Rider:
    """A write whose thread sleeps while the group's leader runs it."""

    __slots__ = ("action", "committed", "failure", "owner", "result", "woken")

    def __init__(self, owner: str, action: Action[Any]) -> None:
        self.owner = owner
        self.action = action
        self.result: Any = None
        self.committed = False
        self.failure: BaseException | None = None  # of the commit
        self.woken = threading.Lock()
        self.woken.acquire()


class _GroupSpoiltError(Exception):
    """One of a group's writes failed. Each now runs alone, and so meets only its own error."""


class GroupCommit:
    """The first write to wait leads a group, which others join until it has the file.

    No write returns before the group has committed. An action may run more than once, and on
    another thread, so it must do nothing but use its unit of work.
    """

    def __init__(self) -> None:
        self._mutex = threading.RLock()
        self._boarding: list[_Rider] | None = None

    def run(
        self, owner: str, action: Action[T], deadline: float, write: Callable[[Action[T]], T]
    ) -> T:
        """`write` runs an action in a transaction of its own, by the deadline."""
        rider = _Rider(owner, action)
        with self._mutex:
            leading = self._boarding is None
            group = self._boarding = [] if self._boarding is None else self._boarding
            if not leading:
                group.append(rider)
        if leading:
            try:
                return self._lead(group, action, write)
            except _GroupSpoiltError:
                pass  # everyone goes alone
        elif self._ride(group, rider, deadline):
            result: T = rider.result
            return result
        return write(action)

    def _ride(self, group: list[_Rider], rider: _Rider, deadline: float) -> bool:
        """Whether the write was committed. If not, it is certain that nothing was written."""
        woken = False
        try:
            woken = rider.woken.acquire(timeout=time_left(deadline))
        finally:
            with self._mutex:
                if left := self._boarding is group:
                    group.remove(rider)
        if not (woken or left):
            rider.woken.acquire()  # it is being written, and the outcome must be known
        if (failure := rider.failure) is not None:
            kind = type(failure) if isinstance(failure, Error) else StoreUnavailable
            raise kind(str(failure) or "the commit was interrupted") from failure
        return rider.committed

    def _lead(self, group: list[_Rider], action: Action[T], write: Callable[[Action[T]], T]) -> T:
        committing = False

        def run_all(work: UnitOfWork) -> T:
            nonlocal committing
            self._close(group)
            work.after_commit(lambda: _wake(group, committed=True))  # before any follow-up work
            try:
                result = action(work)
                for rider in group:
                    rider.result = rider.action(work.as_owner(rider.owner))
            except Exception as error:
                if not group:
                    raise
                raise _GroupSpoiltError from error
            committing = True
            return result

        try:
            return write(run_all)
        except BaseException as error:
            self._close(group)
            _wake(group, failure=error if committing else None)
            raise

    def _close(self, group: list[_Rider]) -> None:
        with self._mutex:
            if self._boarding is group:
                self._boarding = None


def _wake(
    group: list[_Rider], *, committed: bool = False, failure: BaseException | None = None
) -> None:
    while group:
        rider = group.pop(0)
        rider.committed, rider.failure = committed, failure
        rider.woken.release()
