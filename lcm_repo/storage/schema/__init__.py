"""The tables, declared once for every backend.

Times are microseconds since 1970 in UTC. Free text is stored as a JSON string, since a plain
column cannot hold NUL or a lone surrogate. `pk` columns are private; `id` columns are public.
"""

from lcm_repo.storage.schema.base import VERSION_TABLE, metadata
from lcm_repo.storage.schema.lifecycle import conversation_sessions, conversations, debts
from lcm_repo.storage.schema.messages import bodies, index_state, messages, sessions
from lcm_repo.storage.schema.summaries import summaries, summary_messages, summary_places

__all__ = [
    "VERSION_TABLE",
    "bodies",
    "conversation_sessions",
    "conversations",
    "debts",
    "index_state",
    "messages",
    "metadata",
    "sessions",
    "summaries",
    "summary_messages",
    "summary_places",
]
