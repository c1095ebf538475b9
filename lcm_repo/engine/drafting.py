"""Getting the text of one summary within a limit, whatever the summarizer does."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lcm_repo.content.tokens import estimate_text_tokens
from lcm_repo.engine.assembly import LEAST_SUMMARY, summary_cost
from lcm_repo.engine.extractive import extractive_summarizer
from lcm_repo.engine.steps import Call, Steps
from lcm_repo.engine.summarizers import SummaryRequest, summary_request
from lcm_repo.storage.handle import Handle

log = logging.getLogger(__name__)

ATTEMPTS = 2
_LEAST_ASKED = 8
_ROUNDING = 2
_MOST_CHARS = 100_000
_CUT = " [...] "


class Draft(NamedTuple):
    text: str
    attempt: int
    failures: list[str]

    @property
    def fallback(self) -> bool:
        return self.attempt > ATTEMPTS

    @property
    def metadata(self) -> dict[str, Any]:
        found: dict[str, Any] = {"attempt": self.attempt, "fallback": self.fallback}
        return {**found, "failures": self.failures} if self.failures else found


def joined(texts: Sequence[str], separator: str, max_tokens: int) -> str:
    """The texts within `max_tokens` by the estimate. The longest lose their middles first."""
    cap = max_tokens * 5
    while True:
        text = separator.join(_ends(each, cap) for each in texts)
        if cap < 40:  # there are too many of them
            return _ends(text, max_tokens // 4)
        if estimate_text_tokens(text) <= max_tokens:
            return text
        cap = cap * 3 // 4


def _ends(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    return text[: chars * 2 // 3] + _CUT + text[len(text) - chars // 3 :]


def draft(
    handle: Handle,
    summarizer: Callable[[SummaryRequest], object],
    source: str,
    *,
    depth: int,
    limit: int,
) -> Steps[Draft]:
    """Ask, then ask for half as much, then do without the summarizer."""
    asked = _tokens_to_ask(handle, source, limit)
    failures: list[str] = []
    for attempt in range(1, ATTEMPTS + 1):
        request = summary_request(source, max_tokens=asked // attempt, depth=depth, attempt=attempt)
        cause = None
        try:
            reply = yield Call(summarizer, request)
        except Exception as error:  # noqa: BLE001 - logged and recorded below
            # Only its type is stored: a client's message can quote a key.
            failure, cause = f"raised {type(error).__name__}", error
        else:
            if not (failure := _fault_in(handle, reply, limit)):
                return Draft(reply.strip(), attempt, failures)
        failures.append(failure)
        remedy = "asking for less" if attempt < ATTEMPTS else "using the extractive fallback"
        log.warning("the summarizer %s on attempt %d; %s", failure, attempt, remedy, exc_info=cause)
    return Draft(_fallback(handle, source, depth, asked, limit), ATTEMPTS + 1, failures)


def _tokens_to_ask(handle: Handle, source: str, limit: int) -> int:
    """`limit` is in the handle's units, which may be smaller than a model's tokens."""
    frame = summary_cost(handle, "")
    counted = summary_cost(handle, source) - frame
    scale = min(1.0, (estimate_text_tokens(source) + _ROUNDING) / max(counted, 1))
    return max(_LEAST_ASKED, int((limit - frame) * scale) - _ROUNDING)


def _fault_in(handle: Handle, reply: object, limit: int) -> str:
    if not isinstance(reply, str):
        return f"returned {type(reply).__name__}, not a string"
    if not reply.strip():
        return "returned nothing"
    if len(reply) > _MOST_CHARS or summary_cost(handle, reply.strip()) > limit:
        return "overshot"
    return ""


def _fallback(handle: Handle, source: str, depth: int, asked: int, limit: int) -> str:
    while asked:
        text = extractive_summarizer(summary_request(source, max_tokens=asked, depth=depth))
        if not _fault_in(handle, text, limit):
            return text
        asked = asked * 2 // 3
    return LEAST_SUMMARY
