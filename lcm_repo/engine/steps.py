"""Work that pauses wherever it needs the caller's slow code.

Such work is a generator. It yields a `Call`, and is sent the result or thrown the failure. So the
sync and async engines drive one implementation, and neither holds a lock while it waits.
"""

import inspect
from collections.abc import Callable, Generator
from typing import Any, Generic, NamedTuple, TypeVar

from lcm_repo.errors import InvalidInput

T = TypeVar("T")


class Call(NamedTuple):
    """A summarizer and its request, or an extractor and its message."""

    function: Callable[[Any], object]
    argument: object


class Done(NamedTuple, Generic[T]):
    value: T


class Failed(NamedTuple):
    error: Exception


Steps = Generator[Call, Any, T]


def advance(steps: Steps[T], outcome: object) -> Call | Done[T]:
    """Give `steps` the outcome of its last call (`None` at first), and run it to the next."""
    try:
        return steps.throw(outcome.error) if isinstance(outcome, Failed) else steps.send(outcome)
    except StopIteration as stop:
        return Done(stop.value)


def run(steps: Steps[T]) -> T:
    """Run `steps` to its end on this thread."""
    step = advance(steps, None)
    while isinstance(step, Call):
        step = advance(steps, _outcome_of(step))
    return step.value


def is_async(function: object) -> bool:
    """Whether calling `function` is known to give a coroutine or an async generator."""
    return any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)
        for each in (function, type(function).__call__)
    )


def _outcome_of(call: Call) -> object:
    try:
        result = call.function(call.argument)
    except Exception as error:  # noqa: BLE001 - thrown into the steps, which decide
        return Failed(error)
    if inspect.iscoroutine(result):
        result.close()
        return Failed(InvalidInput("it returned a coroutine; use lcm_repo.aio.LCMEngine"))
    return result
