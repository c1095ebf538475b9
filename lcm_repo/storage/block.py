"""A context manager whose clean-up Ctrl-C cannot skip."""

import weakref
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any


class _WatchedExit:
    """Gives each `with` statement an `__exit__` of its own, so that its end can be noticed."""

    def __get__(self, block: "Block | None", owner: object = None) -> Callable[..., bool | None]:
        if block is None:  # as `ExitStack` asks for it
            return Block._leave
        leave = partial(Block._leave, block)
        block._watch = weakref.ref(leave, block._dropped)
        return leave


class Block:
    """As `contextlib.contextmanager`, but the generator is closed even if `__exit__` never runs.

    An interrupt can land on the first instruction of a Python `__exit__`, or the last of
    `__enter__`. The traceback then keeps the generator, and so its transaction, alive: whatever the
    handler saved would be acknowledged, and later rolled back. But the `with` statement does drop
    its `__exit__` as it unwinds, and a weak reference tells of that.
    """

    def __init__(self, steps: Generator[None, None, None]) -> None:
        self._steps = steps
        self._manager = contextmanager(lambda: steps)()
        self._watch: weakref.ref[Any] | None = None
        self._entered = False

    def __enter__(self) -> None:
        self._entered = self._watch is not None and self._watch() is not None
        self._manager.__enter__()

    def _leave(self, *failure: Any) -> bool | None:
        suppressed = self._manager.__exit__(*failure)
        self._watch = None
        return suppressed

    def _dropped(self, _: object) -> None:
        self._watch = None
        if self._entered:
            self._steps.close()

    if TYPE_CHECKING:

        def __exit__(self, *failure: object) -> None: ...

    else:
        __exit__ = _WatchedExit()
