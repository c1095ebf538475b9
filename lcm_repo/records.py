"""The immutable results of the repositories. Times are aware and in UTC."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from lcm_repo.content.shapes import text_of

T = TypeVar("T")
ParentKind = Literal["fork", "continuation", "subagent"]


class Message(Struct, frozen=True):
    """One stored message. `body` is a private copy of the object that was appended."""

    id: int
    session_id: str
    seq: int
    role: str
    body: dict[str, Any]
    tokens: int
    key: str | None
    pinned: bool
    rewound: bool
    metadata: dict[str, Any]
    created_at: datetime

    @property
    def text(self) -> str:
        """What search and summaries read: text parts, tool names, arguments and results."""
        return text_of(self.body)


class Hit(Struct, frozen=True):
    """A message that a search found, with the plain text around the first match."""

    message: Message
    snippet: str


class SessionInfo(Struct, frozen=True):
    """A session, with counts of the messages that are not rewound."""

    id: str
    title: str | None
    model: str | None
    source: str | None
    parent_id: str | None
    parent_kind: ParentKind | None
    metadata: dict[str, Any]
    message_count: int
    tokens: int
    usage: dict[str, float]
    revision: int
    archived: bool
    created_at: datetime
    updated_at: datetime
    ended_at: datetime | None


class Page(Struct, Generic[T], frozen=True):
    """Part of a listing. Pass `next_cursor` back for the rest; it is `None` at the end."""

    items: list[T]
    next_cursor: str | None


class Summary(Struct, frozen=True):
    """A node of a session's summary DAG.

    `first_seq` and `last_seq` are positions in `session_id`. Either is 0 where that end of the
    summary lies in an earlier session of the conversation.
    """

    id: int
    session_id: str
    depth: int
    text: str
    tokens: int
    first_seq: int
    last_seq: int
    metadata: dict[str, Any]
    created_at: datetime


class SummaryHit(Struct, frozen=True):
    """A summary that a search found, with the plain text around the first match."""

    summary: Summary
    snippet: str


class DepthTotal(Struct, frozen=True):
    """How many summaries a session has at one depth, and their tokens."""

    depth: int
    count: int
    tokens: int


class Debt(Struct, frozen=True):
    """Maintenance that a conversation is owed."""

    conversation_id: str
    kind: str
    amount: int
    recorded_at: datetime


class Conversation(Struct, frozen=True):
    """A chain of sessions, oldest first. `frontier` is the current session's."""

    id: str
    session_ids: list[str]
    current_session_id: str | None
    frontier: int
    debts: list[Debt]
    created_at: datetime
    reset_at: datetime | None


class Stats(Struct, frozen=True):
    """How much one owner has stored. Rewound messages are not counted."""

    sessions: int
    messages: int
    tokens: int
    summaries: int
    conversations: int
