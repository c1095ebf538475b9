"""A bounded cache of agents that closes what it lets go of."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

from lcm_repo.engine.steps import is_async
from lcm_repo.errors import Conflict, InvalidInput, NotFound, StoreClosed

_log = logging.getLogger(__name__)


class _Closable(Protocol):
    def close(self) -> object: ...


K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=_Closable)


@dataclass(slots=True)
class _Entry(Generic[K, V]):
    """One object, however many keys it has."""

    key: K
    value: V
    holds: int = 0  # one for each key, and one for each checkout


class AgentCache(Generic[K, V]):
    """A thread-safe LRU of engines, or of anything with `close()`.

    The cache owns its values. One that is evicted, replaced, removed or cleared is given to
    `on_evict(key, value)` and then closed, exactly once and even if `on_evict` raises. That waits
    until it is under no key and not checked out. Factories, `on_evict` and `close` run outside the
    cache's lock and may use the cache.

    `remove`, `clear` and `close` raise what `on_evict` and `close` raised, after closing all that
    they should; several failures come as an `ExceptionGroup`. Other calls log such a failure, so
    that one agent's teardown does not fail another's request.
    """

    def __init__(
        self, max_size: int = 25, on_evict: Callable[[K, V], object] | None = None
    ) -> None:
        if type(max_size) is not int or max_size < 1:
            raise InvalidInput(f"max_size must be a whole number of at least 1, not {max_size!r}.")
        if on_evict is not None and (not callable(on_evict) or is_async(on_evict)):
            raise InvalidInput("on_evict must be None or a plain function of a key and its value.")
        self._max_size = max_size
        self._on_evict = on_evict
        self._lock = threading.Condition()
        self._by_key: OrderedDict[K, _Entry[K, V]] = OrderedDict()  # least recently used first
        self._by_identity: dict[int, _Entry[K, V]] = {}
        self._builders: dict[K, int] = {}  # the thread that runs each key's factory
        self._closed = False

    def get(self, key: K) -> V | None:
        """The value under `key`, now the most recently used, or None.

        Another thread may evict and close it at any time; `checkout` prevents that.
        """
        with self._lock:
            entry = self._touch(key)
            return None if entry is None else entry.value

    def put(self, key: K, value: V) -> None:
        """Store `value`, closing what it replaces or evicts. If refused, it stays the caller's."""
        _check_closable(value)
        with self._lock:
            self._check_open()
            hash(key)  # an unhashable key must fail before the value is taken on
            released = self._store(key, self._entry_for(key, value))
        self._dispose_and_log(released)

    def get_or_create(self, key: K, factory: Callable[[], V]) -> V:
        """The value under `key`, made by `factory` if absent. See `checkout`."""
        with self.checkout(key, factory) as value:
            return value

    @contextmanager
    def checkout(self, key: K, factory: Callable[[], V] | None = None) -> Iterator[V]:
        """Lend the value under `key`: even if evicted, it stays open until the block ends.

        Several threads may borrow it at once. If it is absent, one thread runs `factory` while
        the others wait; should that raise, the next runs its own. With no factory, an absent key
        raises `NotFound`.
        """
        entry, displaced = self._borrow(key, factory)
        try:
            self._dispose_and_log(displaced)
            if entry is None:
                raise _closed_error()
            yield entry.value
        finally:
            with self._lock:
                released = self._release(entry) if entry else []
            self._dispose_and_log(released)

    def remove(self, key: K) -> bool:
        """Drop `key` and close its value. Returns whether it was there."""
        with self._lock:
            if key not in self._by_key:
                return False
            released = self._release(self._by_key.pop(key))
        _raise_all(self._dispose(released))
        return True

    def clear(self) -> None:
        """Drop every key and close the values."""
        with self._lock:
            released = [gone for entry in self._by_key.values() for gone in self._release(entry)]
            self._by_key.clear()
        _raise_all(self._dispose(released))

    def close(self) -> None:
        """Clear the cache for good: storing or borrowing then raises `StoreClosed`. Idempotent."""
        with self._lock:
            self._closed = True
            self._lock.notify_all()
        self.clear()

    def __len__(self) -> int:
        with self._lock:
            return len(self._by_key)

    def __contains__(self, key: object) -> bool:
        """Whether `key` is cached. Asking does not count as a use."""
        with self._lock:
            return key in self._by_key

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _borrow(
        self, key: K, factory: Callable[[], V] | None
    ) -> tuple[_Entry[K, V] | None, list[_Entry[K, V]]]:
        """The entry with a hold on it (None if the cache closed meanwhile), and any to close."""
        with self._lock:
            if self._builders.get(key) == threading.get_ident() and key not in self._by_key:
                raise Conflict(f"The factory for {key!r} asked the cache for that same key.")
            self._lock.wait_for(
                lambda: self._closed or key in self._by_key or key not in self._builders
            )
            self._check_open()
            if entry := self._touch(key):
                entry.holds += 1
                return entry, []
            if factory is None:
                raise NotFound(f"Nothing is cached under {key!r}. Pass a factory to build it.")
            self._builders[key] = threading.get_ident()
        try:
            return self._adopt(key, factory())
        finally:
            with self._lock:
                del self._builders[key]
                self._lock.notify_all()

    def _adopt(self, key: K, value: V) -> tuple[_Entry[K, V] | None, list[_Entry[K, V]]]:
        """Take on a new value, unless a `put` or `close` came first; borrow what `key` has."""
        _check_closable(value)
        with self._lock:
            built = self._entry_for(key, value)
            built.holds += 1
            released = [] if self._closed or key in self._by_key else self._store(key, built)
            if entry := None if self._closed else self._touch(key):
                entry.holds += 1
            return entry, released + self._release(built)

    # The next five need the lock.

    def _check_open(self) -> None:
        if self._closed:
            raise _closed_error()

    def _touch(self, key: K) -> _Entry[K, V] | None:
        if entry := self._by_key.get(key):
            self._by_key.move_to_end(key)
        return entry

    def _entry_for(self, key: K, value: V) -> _Entry[K, V]:
        return self._by_identity.setdefault(id(value), _Entry(key, value))

    def _store(self, key: K, entry: _Entry[K, V]) -> list[_Entry[K, V]]:
        entry.holds += 1
        entry.key = key
        displaced = self._by_key.pop(key, None)
        self._by_key[key] = entry
        if len(self._by_key) > self._max_size:
            _, displaced = self._by_key.popitem(last=False)
        self._lock.notify_all()
        return self._release(displaced) if displaced else []

    def _release(self, entry: _Entry[K, V]) -> list[_Entry[K, V]]:
        """Give up one hold. The entry comes back if that was its last, for the caller to close."""
        entry.holds -= 1
        return [] if entry.holds else [self._by_identity.pop(id(entry.value))]

    def _dispose(self, entries: list[_Entry[K, V]]) -> list[BaseException]:
        failures: list[BaseException] = []
        for entry in entries:
            if self._on_evict is not None:
                with _collecting(failures):
                    self._on_evict(entry.key, entry.value)
            with _collecting(failures):
                entry.value.close()
        return failures

    def _dispose_and_log(self, entries: list[_Entry[K, V]]) -> None:
        for failure in self._dispose(entries):
            if not isinstance(failure, Exception):
                raise failure
            _log.error("An agent that left the cache did not shut down cleanly", exc_info=failure)


@contextmanager
def _collecting(failures: list[BaseException]) -> Iterator[None]:
    try:
        yield
    except BaseException as failure:  # noqa: BLE001 - reported once the rest are closed
        failures.append(failure)


def _raise_all(failures: list[BaseException]) -> None:
    if len(failures) > 1:
        raise BaseExceptionGroup("Several cached agents did not shut down cleanly", failures)
    if failures:
        raise failures[0]


def _check_closable(value: object) -> None:
    if not callable(getattr(value, "close", None)):
        raise InvalidInput(
            f"A cached value needs a close() method; {type(value).__name__} has none."
        )
    if is_async(getattr(value, "close", None)):
        raise InvalidInput(
            "The cache cannot await an async close(). Async engines cost no I/O to make, so make "
            "one for each request."
        )


def _closed_error() -> StoreClosed:
    return StoreClosed("This AgentCache is closed. Make a new one.")
