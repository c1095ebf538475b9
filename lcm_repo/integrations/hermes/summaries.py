"""Handing summaries to Hermes so that they are known again when its history comes back."""

import re
import zlib

from lcm_repo import Store, Summary
from lcm_repo.integrations.hermes.matching import Body, Gist

_WRAPPED = re.compile(
    r"\[lcm-repo summaries ((\d{1,18})-([0-9a-f]{8}))\].*?\[end of summaries \1\]", re.DOTALL
)
# Without a reply between them, Hermes would join the user's next message to the summaries, and
# undoing that message would take them along.
_REPLY = "[summaries noted]"


def wrap(context: list[Body], roots: list[Summary]) -> list[Body]:
    """The engine's context, with its summaries as one message that names the last of them."""
    if not roots:
        return context
    start = _leading_system(context)
    texts = [body["content"] for body in context[start : start + len(roots)]]
    rest = context[start + len(roots) :]
    tag = f"{roots[-1].id}-{_checksum(roots[-1])}"
    content = "\n\n".join([f"[lcm-repo summaries {tag}]", *texts, f"[end of summaries {tag}]"])
    reply = [{"role": "assistant", "content": _REPLY}] if rest and rest[0]["role"] == "user" else []
    return [*context[:start], {"role": "user", "content": content}, *reply, *rest]


def unwrap(store: Store, session_id: str, history: list[Gist]) -> tuple[Summary | None, list[Gist]]:
    """The last summary that a history starts with, if it is still stored, and what follows it.

    It is the session's own, unless there is no such session yet.
    """
    start = _leading_system([each.body for each in history])
    wrapped = _WRAPPED.match(history[start].text) if start < len(history) else None
    if wrapped is None:
        return None, history
    rest = history[start + 1 :]
    if rest and (rest[0].role, rest[0].text) == ("assistant", _REPLY):
        del rest[0]
    if joined := history[start].text[wrapped.end() :].strip():
        rest.insert(0, Gist.of({"role": "user", "content": joined}))
    if (summary := _find(store, session_id, int(wrapped[2]), wrapped[3])) is None:
        return None, [*history[:start], Gist.of({"role": "user", "content": wrapped[0]}), *rest]
    return summary, rest


def _find(store: Store, session_id: str, summary_id: int, checksum: str) -> Summary | None:
    """A fork has a summary under another id, and another database has that id for another."""
    named = store.summaries.get(summary_id)
    if named and (named.session_id == session_id or store.sessions.get(session_id) is None):
        candidates = [named]
    else:
        candidates = store.summaries.in_session(session_id)
    return next((each for each in candidates if _checksum(each) == checksum), None)


def _checksum(summary: Summary) -> str:
    return f"{zlib.crc32(ascii((summary.last_seq, summary.text)).encode()):08x}"


def _leading_system(bodies: list[Body]) -> int:
    spoken = (
        at for at, body in enumerate(bodies) if body.get("role") not in ("system", "developer")
    )
    return next(spoken, len(bodies))
