"""Conversations as chains of sessions, and the maintenance that they are owed."""

from sqlalchemy import BigInteger, Column, Integer, Table, Text, UniqueConstraint

from lcm_repo.storage.schema.base import Id, belongs_to, metadata

conversations = Table(
    "lcm_conversations",
    metadata,
    Column("pk", Id, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("reset_at", BigInteger),
    UniqueConstraint("owner", "id"),
)

# The current session of a conversation is the one that is not finalized.
conversation_sessions = Table(
    "lcm_conversation_sessions",
    metadata,
    belongs_to("session_pk", "lcm_sessions.pk", primary_key=True),
    belongs_to("conversation_pk", "lcm_conversations.pk"),
    Column("position", Integer, nullable=False),
    Column("finalized_at", BigInteger),
    UniqueConstraint("conversation_pk", "position"),
)

debts = Table(
    "lcm_debts",
    metadata,
    belongs_to("conversation_pk", "lcm_conversations.pk", primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("amount", BigInteger, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)
