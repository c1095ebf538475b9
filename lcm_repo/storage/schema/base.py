"""What all the tables share."""

from typing import Any

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, MetaData, text

VERSION_TABLE = "lcm_alembic_version"
# The owner of sessions that are deleted, and whose rows are yet to go. No handle can have it.
NOBODY = ""

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
        "ix": "%(table_name)s_%(column_0_N_name)s_ix",
    }
)

# 64 bits on both backends. SQLite makes a key its row id only if the type is spelt INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")


def belongs_to(name: str, target: str, *, primary_key: bool = False) -> Column[int]:
    """A required reference whose row is deleted along with its target."""
    return Column(
        name,
        Id,
        ForeignKey(target, ondelete="CASCADE"),
        nullable=False,
        primary_key=primary_key,
        autoincrement=False,
    )


def only_where(condition: str) -> dict[str, Any]:
    """The arguments that make an `Index` partial on every backend."""
    return {"sqlite_where": text(condition)}


def declare_for_postgresql() -> None:
    """Finish `only_where`. Naming a dialect imports it, which a user of SQLite would wait for."""
    for table in metadata.tables.values():
        for index in table.indexes:
            if (condition := index.dialect_kwargs.get("sqlite_where")) is not None:
                index.dialect_kwargs["postgresql_where"] = condition
