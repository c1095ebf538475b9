"""The first format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def only_where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "lcm_bodies",
        sa.Column("pk", Id, nullable=False),
        sa.Column("checksum", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("pk", name="lcm_bodies_pk"),
    )
    op.create_index("lcm_bodies_checksum_ix", "lcm_bodies", ["checksum"])
    op.create_table(
        "lcm_conversations",
        sa.Column("pk", Id, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("reset_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("pk", name="lcm_conversations_pk"),
        sa.UniqueConstraint("owner", "id", name="lcm_conversations_owner_id_uq"),
    )
    op.create_table(
        "lcm_index_state",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("indexed_through", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("version", name="lcm_index_state_pk"),
    )
    op.create_table(
        "lcm_responses",
        sa.Column("pk", Id, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("activity", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("pk", name="lcm_responses_pk"),
        sa.UniqueConstraint("owner", "id", name="lcm_responses_owner_id_uq"),
    )
    op.create_index("lcm_responses_owner_activity_ix", "lcm_responses", ["owner", "activity"])
    op.create_table(
        "lcm_sessions",
        sa.Column("pk", Id, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("message_count", sa.BigInteger(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("frontier", sa.BigInteger(), nullable=False),
        sa.Column("activity", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("archived_at", sa.BigInteger(), nullable=True),
        sa.Column("parent_id", sa.Text(), nullable=True),
        sa.Column("parent_kind", sa.Text(), nullable=True),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("usage", sa.Text(), nullable=True),
        sa.Column("metadata", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("pk", name="lcm_sessions_pk"),
        sa.UniqueConstraint("owner", "id", name="lcm_sessions_owner_id_uq"),
        sqlite_autoincrement=True,
    )
    op.create_index("lcm_sessions_owner_activity_ix", "lcm_sessions", ["owner", "activity"])
    op.create_index(
        "lcm_sessions_owner_parent_id_activity_ix",
        "lcm_sessions",
        ["owner", "parent_id", "activity"],
        **only_where("parent_id IS NOT NULL"),
    )
    op.create_table(
        "lcm_conversation_sessions",
        sa.Column("session_pk", Id, autoincrement=False, nullable=False),
        sa.Column("conversation_pk", Id, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("finalized_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["conversation_pk"],
            ["lcm_conversations.pk"],
            name="lcm_conversation_sessions_conversation_pk_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["session_pk"],
            ["lcm_sessions.pk"],
            name="lcm_conversation_sessions_session_pk_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("session_pk", name="lcm_conversation_sessions_pk"),
        sa.UniqueConstraint(
            "conversation_pk",
            "position",
            name="lcm_conversation_sessions_conversation_pk_position_uq",
        ),
    )
    op.create_table(
        "lcm_debts",
        sa.Column("conversation_pk", Id, autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("recorded_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["conversation_pk"],
            ["lcm_conversations.pk"],
            name="lcm_debts_conversation_pk_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("conversation_pk", "kind", name="lcm_debts_pk"),
    )
    op.create_table(
        "lcm_messages",
        sa.Column("id", Id, nullable=False),
        sa.Column("session_pk", Id, autoincrement=False, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("pinned_at", sa.BigInteger(), nullable=True),
        sa.Column("rewound_at", sa.BigInteger(), nullable=True),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("body_pk", Id, nullable=True),
        sa.Column("metadata", sa.Text(), nullable=True),
        sa.Column("body", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "(body IS NULL) <> (body_pk IS NULL)", name=op.f("lcm_messages_one_body_ck")
        ),
        sa.ForeignKeyConstraint(["body_pk"], ["lcm_bodies.pk"], name="lcm_messages_body_pk_fk"),
        sa.ForeignKeyConstraint(
            ["session_pk"],
            ["lcm_sessions.pk"],
            name="lcm_messages_session_pk_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="lcm_messages_pk"),
        sa.UniqueConstraint("session_pk", "seq", name="lcm_messages_session_pk_seq_uq"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "lcm_messages_body_pk_ix", "lcm_messages", ["body_pk"], **only_where("body_pk IS NOT NULL")
    )
    op.create_index(
        "lcm_messages_pinned_ix",
        "lcm_messages",
        ["session_pk", "seq"],
        **only_where("pinned_at IS NOT NULL"),
    )
    op.create_index(
        "lcm_messages_session_pk_key_ix",
        "lcm_messages",
        ["session_pk", "key"],
        unique=True,
        **only_where("key IS NOT NULL AND rewound_at IS NULL"),
    )
    op.create_table(
        "lcm_response_names",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("response_pk", Id, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["response_pk"],
            ["lcm_responses.pk"],
            name="lcm_response_names_response_pk_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("owner", "name", name="lcm_response_names_pk"),
    )
    op.create_index("lcm_response_names_response_pk_ix", "lcm_response_names", ["response_pk"])
    op.create_table(
        "lcm_summaries",
        sa.Column("id", Id, nullable=False),
        sa.Column("session_pk", Id, autoincrement=False, nullable=False),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("first_seq", sa.BigInteger(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("metadata", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_pk"],
            ["lcm_sessions.pk"],
            name="lcm_summaries_session_pk_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="lcm_summaries_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "lcm_summaries_session_pk_last_seq_ix", "lcm_summaries", ["session_pk", "last_seq"]
    )
    op.create_table(
        "lcm_views",
        sa.Column("id", Id, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("session_pk", Id, nullable=True),
        sa.Column("conversation_pk", Id, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("undermined_at", sa.BigInteger(), nullable=True),
        sa.Column("data", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "state IN ('building', 'failed', 'partial', 'complete')",
            name=op.f("lcm_views_state_ck"),
        ),
        sa.ForeignKeyConstraint(
            ["conversation_pk"],
            ["lcm_conversations.pk"],
            name="lcm_views_conversation_pk_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["session_pk"], ["lcm_sessions.pk"], name="lcm_views_session_pk_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="lcm_views_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("lcm_views_conversation_pk_ix", "lcm_views", ["conversation_pk"])
    op.create_index(
        "lcm_views_owner_digest_state_ix", "lcm_views", ["owner", "digest", "state"], unique=True
    )
    op.create_index(
        "lcm_views_owner_wide_ix",
        "lcm_views",
        ["owner"],
        **only_where("session_pk IS NULL AND conversation_pk IS NULL"),
    )
    op.create_index("lcm_views_session_pk_ix", "lcm_views", ["session_pk"])
    op.create_table(
        "lcm_extractions",
        sa.Column("pk", Id, nullable=False),
        sa.Column("message_id", Id, autoincrement=False, nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("invalidated_at", sa.BigInteger(), nullable=True),
        sa.Column("invalidation_reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["lcm_messages.id"],
            name="lcm_extractions_message_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("pk", name="lcm_extractions_pk"),
        sa.UniqueConstraint(
            "message_id", "version", "digest", name="lcm_extractions_message_id_version_digest_uq"
        ),
    )
    op.create_index(
        "lcm_extractions_message_id_version_ix",
        "lcm_extractions",
        ["message_id", "version"],
        unique=True,
        **only_where("invalidated_at IS NULL"),
    )
    op.create_table(
        "lcm_message_copies",
        sa.Column("message_id", Id, autoincrement=False, nullable=False),
        sa.Column("original_id", Id, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["lcm_messages.id"],
            name="lcm_message_copies_message_id_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["original_id"],
            ["lcm_messages.id"],
            name="lcm_message_copies_original_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("message_id", name="lcm_message_copies_pk"),
    )
    op.create_index("lcm_message_copies_original_id_ix", "lcm_message_copies", ["original_id"])
    op.create_table(
        "lcm_summary_messages",
        sa.Column("message_id", Id, autoincrement=False, nullable=False),
        sa.Column("summary_id", Id, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["lcm_messages.id"],
            name="lcm_summary_messages_message_id_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["summary_id"],
            ["lcm_summaries.id"],
            name="lcm_summary_messages_summary_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("message_id", name="lcm_summary_messages_pk"),
    )
    op.create_index("lcm_summary_messages_summary_id_ix", "lcm_summary_messages", ["summary_id"])
    op.create_table(
        "lcm_summary_places",
        sa.Column("summary_id", Id, autoincrement=False, nullable=False),
        sa.Column("session_pk", Id, autoincrement=False, nullable=False),
        sa.Column("parent_id", Id, nullable=True),
        sa.ForeignKeyConstraint(
            ["parent_id"],
            ["lcm_summaries.id"],
            name="lcm_summary_places_parent_id_fk",
            ondelete="SET NULL",
        ),
        sa.ForeignKeyConstraint(
            ["session_pk"],
            ["lcm_sessions.pk"],
            name="lcm_summary_places_session_pk_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["summary_id"],
            ["lcm_summaries.id"],
            name="lcm_summary_places_summary_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("summary_id", "session_pk", name="lcm_summary_places_pk"),
    )
    op.create_index("lcm_summary_places_parent_id_ix", "lcm_summary_places", ["parent_id"])
    op.create_index(
        "lcm_summary_places_session_pk_parent_id_ix",
        "lcm_summary_places",
        ["session_pk", "parent_id"],
    )
    op.create_table(
        "lcm_view_marks",
        sa.Column("view_id", Id, autoincrement=False, nullable=False),
        sa.Column("session_pk", Id, autoincrement=False, nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("message_count", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_pk"],
            ["lcm_sessions.pk"],
            name="lcm_view_marks_session_pk_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["view_id"], ["lcm_views.id"], name="lcm_view_marks_view_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("view_id", "session_pk", name="lcm_view_marks_pk"),
    )
    op.create_index("lcm_view_marks_session_pk_ix", "lcm_view_marks", ["session_pk"])
    op.create_table(
        "lcm_assertions",
        sa.Column("id", Id, nullable=False),
        sa.Column("extraction_pk", Id, autoincrement=False, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("predicate", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("polarity", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("strength", sa.Double(), nullable=True),
        sa.Column("event_at", sa.BigInteger(), nullable=True),
        sa.Column("valid_from", sa.BigInteger(), nullable=True),
        sa.Column("valid_to", sa.BigInteger(), nullable=True),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("quote", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("value", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["extraction_pk"],
            ["lcm_extractions.pk"],
            name="lcm_assertions_extraction_pk_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="lcm_assertions_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("lcm_assertions_extraction_pk_ix", "lcm_assertions", ["extraction_pk"])
    op.create_index("lcm_assertions_owner_id_ix", "lcm_assertions", ["owner", "id"])
    op.create_index(
        "lcm_assertions_owner_subject_id_ix", "lcm_assertions", ["owner", "subject", "id"]
    )
    op.create_table(
        "lcm_relations",
        sa.Column("id", Id, nullable=False),
        sa.Column("extraction_pk", Id, autoincrement=False, nullable=False),
        sa.Column("source_id", Id, autoincrement=False, nullable=False),
        sa.Column("target_id", Id, autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("quote", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["extraction_pk"],
            ["lcm_extractions.pk"],
            name="lcm_relations_extraction_pk_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["source_id"],
            ["lcm_assertions.id"],
            name="lcm_relations_source_id_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["target_id"],
            ["lcm_assertions.id"],
            name="lcm_relations_target_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="lcm_relations_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("lcm_relations_extraction_pk_ix", "lcm_relations", ["extraction_pk"])
    op.create_index("lcm_relations_source_id_ix", "lcm_relations", ["source_id"])
    op.create_index("lcm_relations_target_id_ix", "lcm_relations", ["target_id"])
    op.create_table(
        "lcm_view_citations",
        sa.Column("view_id", Id, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("message_id", Id, autoincrement=False, nullable=False),
        sa.Column("assertion_id", Id, nullable=True),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("quote", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assertion_id"],
            ["lcm_assertions.id"],
            name="lcm_view_citations_assertion_id_fk",
            ondelete="SET NULL",
        ),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["lcm_messages.id"],
            name="lcm_view_citations_message_id_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["view_id"], ["lcm_views.id"], name="lcm_view_citations_view_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("view_id", "position", name="lcm_view_citations_pk"),
    )
    op.create_index("lcm_view_citations_assertion_id_ix", "lcm_view_citations", ["assertion_id"])
    op.create_index("lcm_view_citations_message_id_ix", "lcm_view_citations", ["message_id"])


def downgrade() -> None:
    op.drop_table("lcm_view_citations")
    op.drop_table("lcm_relations")
    op.drop_table("lcm_assertions")
    op.drop_table("lcm_view_marks")
    op.drop_table("lcm_summary_places")
    op.drop_table("lcm_summary_messages")
    op.drop_table("lcm_message_copies")
    op.drop_table("lcm_extractions")
    op.drop_table("lcm_views")
    op.drop_table("lcm_summaries")
    op.drop_table("lcm_response_names")
    op.drop_table("lcm_messages")
    op.drop_table("lcm_debts")
    op.drop_table("lcm_conversation_sessions")
    op.drop_table("lcm_sessions")
    op.drop_table("lcm_responses")
    op.drop_table("lcm_index_state")
    op.drop_table("lcm_conversations")
    op.drop_table("lcm_bodies")
