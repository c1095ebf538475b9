"""How a conversation lies in a session.

The session has the conversation's id and title, and the rest of its record as metadata. Its live
messages are the current history, and the branches that it has left are rewound. Each message's
metadata has its entry's id and its parent's.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic_ai.conversation_store import ConversationEntry, ConversationRecord
from pydantic_ai.messages import ModelMessagesTypeAdapter

from lcm_repo import Message, SessionInfo

_NAME = "pydantic-ai"
_RECORD = TypeAdapter(ConversationRecord)


class Node(NamedTuple):
    """An entry, with its message as JSON."""

    id: str
    parent_id: str | None
    body: dict[str, Any]

    @property
    def metadata(self) -> dict[str, Any]:
        return {"entry_id": self.id, "parent_entry_id": self.parent_id}


def source_of(scope: str | None) -> str:
    """The scope is in the session's source, so that the database can list by it."""
    return _NAME if scope is None else f"{_NAME}:{scope}"


def metadata_of(record: ConversationRecord) -> dict[str, Any]:
    return {_NAME: _RECORD.dump_python(record, mode="json", exclude={"conversation_id", "title"})}


def is_conversation(session: SessionInfo) -> bool:
    return _NAME in session.metadata


def record_of(session: SessionInfo | None) -> ConversationRecord | None:
    if session is None or not is_conversation(session):
        return None
    fields = {**session.metadata[_NAME], "conversation_id": session.id, "title": session.title}
    return _RECORD.validate_python(fields)


def entry_id_of(message: Message) -> str | None:
    return message.metadata.get("entry_id")


def tree_of(messages: Iterable[Message]) -> dict[str, Node]:
    return {
        entry_id: Node(entry_id, message.metadata["parent_entry_id"], message.body)
        for message in messages
        if (entry_id := entry_id_of(message)) is not None
    }


def line_to(
    head_id: str | None, tree: Mapping[str, Node], limit: int | None = None
) -> list[Node] | None:
    """The history that ends at `head_id`, or its last `limit`. `None` if `tree` lacks a part."""
    line: list[Node] = []
    while head_id is not None and len(line) != limit:
        if head_id not in tree or len(line) == len(tree):
            return None
        line.append(tree[head_id])
        head_id = line[-1].parent_id
    return line[::-1]


def to_nodes(entries: Iterable[ConversationEntry]) -> list[Node]:
    dump = ModelMessagesTypeAdapter.dump_python
    return [Node(e.id, e.parent_id, dump([e.message], mode="json")[0]) for e in entries]


def to_entries(line: list[Node]) -> list[ConversationEntry]:
    messages = ModelMessagesTypeAdapter.validate_python([node.body for node in line])
    return [
        ConversationEntry(id=node.id, parent_id=node.parent_id, message=message)
        for node, message in zip(line, messages, strict=True)
    ]
