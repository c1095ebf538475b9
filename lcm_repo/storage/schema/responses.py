"""Stored replies of a Responses-style API, and the conversation names that point at them."""

from sqlalchemy import BigInteger, Column, Index, Table, Text, UniqueConstraint

from lcm_repo.storage.schema.base import Id, belongs_to, metadata

responses = Table(
    "lcm_responses",
    metadata,
    Column("pk", Id, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("id", Text, nullable=False),
    # A counter per owner that orders eviction, so that the order never depends on a clock.
    Column("activity", BigInteger, nullable=False),
    # When it was last put, for retention by age.
    Column("updated_at", BigInteger, nullable=False),
    Column("data", Text, nullable=False),
    UniqueConstraint("owner", "id"),
    Index(None, "owner", "activity"),
)

response_names = Table(
    "lcm_response_names",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    belongs_to("response_pk", "lcm_responses.pk"),
    Index(None, "response_pk"),
)
