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
    op.create_index("lcm_summaries_session_pk_depth_ix", "lcm_summaries", ["session_pk", "depth"])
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


def downgrade() -> None:
    op.drop_table("lcm_summary_places")
    op.drop_table("lcm_summary_messages")
    op.drop_table("lcm_summaries")
    op.drop_table("lcm_messages")
    op.drop_table("lcm_debts")
    op.drop_table("lcm_conversation_sessions")
    op.drop_table("lcm_sessions")
    op.drop_table("lcm_index_state")
    op.drop_table("lcm_conversations")
    op.drop_table("lcm_bodies")
