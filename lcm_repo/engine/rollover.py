"""Continuing a conversation in a new session, with nothing left behind."""

from lcm_repo.engine.compaction import Compaction
from lcm_repo.engine.snapshot import Snapshot
from lcm_repo.engine.steps import Steps
from lcm_repo.errors import Conflict
from lcm_repo.records import Conversation
from lcm_repo.repositories.sessions import new_session_id
from lcm_repo.store import Store


def roll_over(compaction: Compaction, new_id: str, model: str | None) -> Steps[Conversation]:
    """Summarise the tail, then switch in one transaction; again if a message came meanwhile."""
    store, old_id = compaction.store, compaction.session_id
    while True:
        _check(store, old_id, new_id)  # before the summarizer is paid
        seen = (yield from compaction.drain()).seen
        with store.transaction():
            _check(store, old_id, new_id)
            session = store.sessions.get(old_id)
            if session is None or (seen.head and seen.head.revision == session.revision):
                if model is not None and store.sessions.get(new_id) is None:
                    store.sessions.create(new_id, model=model)
                return _switch(store, seen, old_id, new_id)


def _check(store: Store, old_id: str, new_id: str) -> None:
    taken = store.sessions.get(new_id)
    if new_id == old_id or (taken is not None and taken.revision):
        raise Conflict(f"session {new_id!r} is already in use; continue in a new one")
    conversation = store.lifecycle.for_session(old_id)
    if conversation and conversation.current_session_id not in (None, old_id):
        raise Conflict(
            f"the conversation has already moved on from session {old_id!r}; call "
            f"start_session({conversation.current_session_id!r}) to follow it"
        )


def _switch(store: Store, seen: Snapshot, old_id: str, new_id: str) -> Conversation:
    if conversation := store.lifecycle.for_session(old_id):
        name = conversation.id
    else:
        name = old_id if store.lifecycle.get(old_id) is None else new_session_id()
    store.lifecycle.bind(name, old_id)
    continued = store.lifecycle.rollover(name, new_id)
    # No summary covers these, and an agent must not lose its instructions.
    store.messages.extend(
        new_id,
        [message.body for message in seen.system],
        keys=[message.key for message in seen.system],
    )
    return continued
