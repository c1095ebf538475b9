"""The changes to a conversation. Each runs inside one transaction."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.conversation_store import (
    ConversationConflict,
    ConversationDetails,
    ConversationEntry,
    ConversationRecord,
)

from lcm_repo import Store
from lcm_repo.integrations.pydantic_ai import layout
from lcm_repo.integrations.pydantic_ai.layout import Node


def write_record(
    store: Store,
    record: ConversationRecord,
    entries: Sequence[ConversationEntry],
    expected_revision: str | None,
) -> None:
    if expected_revision is None:
        _create(store, record)
    else:
        stored = _at_revision(store, record.conversation_id, expected_revision)
        record = replace(record, title=stored.title, metadata=stored.metadata)
    for node in _make_way(store, record, layout.to_nodes(entries)):
        store.messages.append(record.conversation_id, node.body, metadata=node.metadata)
    _put(store, record)


def write_details(
    store: Store,
    conversation_id: str,
    details: ConversationDetails,
    expected_revision: str,
    expected: ConversationDetails,
) -> ConversationRecord:
    if unknown := {*details, *expected} - {"title", "metadata"}:
        raise NotImplementedError(f"only title and metadata are stored, not {sorted(unknown)}")
    stored = _at_revision(store, conversation_id, expected_revision)
    if any(getattr(stored, field) != value for field, value in expected.items()):
        raise ConversationConflict(conversation_id)
    _put(store, replace(stored, **details))
    return _at_revision(store, conversation_id, expected_revision)


def delete_record(store: Store, conversation_id: str, expected_revision: str) -> None:
    _at_revision(store, conversation_id, expected_revision)
    store.sessions.delete(conversation_id)


def _at_revision(store: Store, conversation_id: str, revision: str) -> ConversationRecord:
    stored = layout.record_of(store.sessions.get(conversation_id))
    if stored is None or stored.revision != revision:
        raise ConversationConflict(conversation_id)
    return stored


def _put(store: Store, record: ConversationRecord) -> None:
    store.sessions.update(
        record.conversation_id,
        title=record.title,
        source=layout.source_of(record.scope),
        metadata=layout.metadata_of(record),
    )


def _create(store: Store, record: ConversationRecord) -> None:
    name, parent = record.conversation_id, record.forked_from
    if store.sessions.get(name) is not None:
        raise ConversationConflict(name)
    if parent is None or store.sessions.get(parent) is None:
        store.sessions.create(name)
        return
    # A fork from a branch that was left starts empty, and is filled as on any change of branch.
    history = store.messages.history(parent)
    kept = [each.seq for each in history if layout.entry_id_of(each) == record.head_id]
    store.sessions.fork(parent, at_seq=max(kept, default=0), new_id=name)


def _make_way(store: Store, record: ConversationRecord, new: list[Node]) -> list[Node]:
    """Rewind what is not in the record's history, and return what is missing from it."""
    name = record.conversation_id
    last = store.messages.tail(name, 1)
    tip = layout.entry_id_of(last[0]) if last else None
    if tip == (new[0].parent_id if new else record.head_id):
        return new
    stored = store.messages.history(name, include_rewound=True)
    tree = layout.tree_of(stored) | {node.id: node for node in new}
    line = layout.line_to(record.head_id, tree)
    if line is None and record.forked_from is not None:
        tree |= layout.tree_of(store.messages.history(record.forked_from, include_rewound=True))
        line = layout.line_to(record.head_id, tree)
    if line is None:
        raise ConversationConflict(name)
    # An entry has one line of ancestors, so the live ones that are wanted form a prefix of both.
    wanted = {node.id for node in line}
    shared = [each for each in stored if not each.rewound and layout.entry_id_of(each) in wanted]
    store.messages.rewind(name, to_seq=shared[-1].seq if shared else 0)
    return line[len(shared) :]
