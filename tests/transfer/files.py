"""Making files to import, and seeing what they left."""

import io
import json

from lcm_repo.transfer.importing import import_sources
from lcm_repo.transfer.sources import Source
from tests.support import user


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def talk(letters, session_id=None):
    """A conversation with one message for each letter."""
    named = {} if session_id is None else {"id": session_id}
    return {**named, "messages": [user(letter) for letter in letters]}


def load(store, *files):
    """Import files, given as text or bytes, in one run."""
    streams = [io.BytesIO(each.encode() if isinstance(each, str) else each) for each in files]
    return import_sources(store, [Source("file", stream) for stream in streams])


def stored(store):
    """Each session's bodies by its id, oldest session first."""
    sessions = store.sessions.recent(limit=10_000, archived=None).items
    return {
        session.id: [message.body for message in store.messages.history(session.id)]
        for session in reversed(sessions)
    }


def spelt(store):
    """What `talk` was given for each session, by its id."""
    return {
        session_id: "".join(body["content"] for body in bodies)
        for session_id, bodies in stored(store).items()
    }


def words(store):
    return sorted(spelt(store).values())
