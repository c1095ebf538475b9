"""Claims extracted from messages, and the relations between them."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table, Text, UniqueConstraint

from lcm_repo.storage.schema.base import Id, belongs_to, metadata, only_where

# A fork's live copy of a message, and the one live message that holds the claims of all its copies.
message_copies = Table(
    "lcm_message_copies",
    metadata,
    belongs_to("message_id", "lcm_messages.id", primary_key=True),
    belongs_to("original_id", "lcm_messages.id"),
    Index(None, "original_id"),
)

# The receipt for what one extractor version made of one message, even if that was nothing.
extractions = Table(
    "lcm_extractions",
    metadata,
    Column("pk", Id, primary_key=True),
    belongs_to("message_id", "lcm_messages.id"),
    Column("version", Text, nullable=False),
    # Of the claims and relations, in any order: it tells a repeat from a different result.
    Column("digest", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("invalidated_at", BigInteger),
    Column("invalidation_reason", Text),
    UniqueConstraint("message_id", "version", "digest"),
    Index(None, "message_id", "version", unique=True, **only_where("invalidated_at IS NULL")),
)

assertions = Table(
    "lcm_assertions",
    metadata,
    Column("id", Id, primary_key=True),
    belongs_to("extraction_pk", "lcm_extractions.pk"),
    # Repeats the session's owner, since every owner has a subject such as "user".
    Column("owner", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("predicate", Text, nullable=False),
    Column("scope", Text),
    Column("kind", Text, nullable=False),
    Column("polarity", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("strength", Double),
    Column("event_at", BigInteger),
    Column("valid_from", BigInteger),
    Column("valid_to", BigInteger),
    Column("start", Integer, nullable=False),
    Column("quote", Text, nullable=False),
    Column("text", Text),
    Column("value", Text, nullable=False),
    Index(None, "extraction_pk"),
    Index(None, "owner", "id"),
    Index(None, "owner", "subject", "id"),
    sqlite_autoincrement=True,
)

relations = Table(
    "lcm_relations",
    metadata,
    Column("id", Id, primary_key=True),
    belongs_to("extraction_pk", "lcm_extractions.pk"),
    belongs_to("source_id", "lcm_assertions.id"),
    belongs_to("target_id", "lcm_assertions.id"),
    Column("kind", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("start", Integer, nullable=False),
    Column("quote", Text, nullable=False),
    Index(None, "extraction_pk"),
    Index(None, "source_id"),
    Index(None, "target_id"),
    sqlite_autoincrement=True,
)
