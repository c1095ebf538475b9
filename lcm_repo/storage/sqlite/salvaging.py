"""Copying the sound rows of a damaged file into an empty store."""

import sqlite3
import zlib
from collections import Counter
from typing import Any

from sqlalchemy import Column, Table

from lcm_repo.content.codec import decode
from lcm_repo.errors import StoreCorrupt
from lcm_repo.storage.schema import bodies, index_state, messages, metadata, sessions
from lcm_repo.storage.sqlite import restoring
from lcm_repo.storage.sqlite.wreckage import Row, Wreck

# The owner of messages whose session's owner cannot be told.
UNKNOWN_OWNER = "salvaged"

_JSON_COLUMNS = {
    *("body", "metadata", "title", "model", "source", "usage"),
    *("text", "quote", "value", "data"),
}


def copy_rows(wreck: Wreck, new: sqlite3.Connection) -> list[str]:
    """Fill `new`, leaving no broken reference. Returns a sentence for each kind of loss."""
    dropped: Counter[str] = Counter()
    new.execute("BEGIN IMMEDIATE")
    new.execute(f"DELETE FROM {index_state.name}")
    for table in metadata.sorted_tables:
        if table is not index_state:
            dropped[table.name] = _copy_table(wreck, new, table)
    losses = [f"part or all of table {name} could not be read" for name in sorted(wreck.faults)]
    losses += _adopt_orphans(wreck, new)
    for table in metadata.sorted_tables:  # parents come first, so one pass is enough
        dropped[table.name] += _drop_orphans(new, table)
    new.execute("COMMIT")
    floors = wreck.query("SELECT name, seq FROM sqlite_sequence WHERE typeof(seq) = 'integer'")
    restoring.raise_sequences(new, floors or [])
    return losses + [
        f"{count:,} rows of {name} were garbled, or depended on lost rows"
        for name, count in dropped.items()
        if count
    ]


def _copy_table(wreck: Wreck, new: sqlite3.Connection, table: Table) -> int:
    """Returns how many rows were read but are of no use."""
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    marks = ", ".join("?" * len(table.columns))
    insert = f"INSERT OR IGNORE INTO {table.name} ({names}) VALUES ({marks})"
    return sum(
        not (_is_sound(table, row) and new.execute(insert, row).rowcount)
        for row in wreck.rows(table)
    )


def _is_sound(table: Table, row: Row) -> bool:
    if not all(map(_fits, table.columns, row)):
        return False
    if table is messages:
        return bool(row[table.columns.keys().index("seq")] > 0)
    if table is bodies:
        _, checksum, body = row
        return bool(body and checksum == len(body) << 32 | zlib.crc32(body.encode()))
    return True


def _fits(column: Column[Any], value: object) -> bool:
    if value is None:
        return bool(column.nullable)
    if not isinstance(value, column.type.python_type):
        return False
    if isinstance(value, str) and column.name in _JSON_COLUMNS:
        try:
            decode(value)
        except StoreCorrupt:
            return False
    return True


def _adopt_orphans(wreck: Wreck, new: sqlite3.Connection) -> list[str]:
    """Make a bare session for messages whose own was lost, so that they are not lost with it."""
    orphans = new.execute(
        f"SELECT session_pk, min(created_at), max(created_at) FROM {messages.name} "
        f"WHERE session_pk NOT IN (SELECT pk FROM {sessions.name}) GROUP BY session_pk"
    ).fetchall()
    names = wreck.session_names() if orphans else {}
    losses = []
    for pk, first, last in orphans:
        owner, name = names.get(pk, (UNKNOWN_OWNER, f"session-{pk}"))
        new.execute(
            f"INSERT OR IGNORE INTO {sessions.name} (pk, owner, id, created_at, updated_at, "
            "message_count, tokens, revision, last_seq, frontier, activity) "
            "VALUES (?, ?, ?, ?, ?, 0, 0, 0, 0, 0, 0)",
            (pk, owner, name, first, last),
        )
        losses.append(
            f"a session's details were lost; its messages are in session {name!r} of {owner!r}"
        )
    return losses


def _drop_orphans(new: sqlite3.Connection, table: Table) -> int:
    """Do to rows whose parent was lost what deleting the parent would have done."""
    dropped = 0
    for key in table.foreign_keys:
        column, parent = key.parent.name, key.column
        parents = f"SELECT {parent.name} FROM {parent.table.name}"
        orphaned = f"{column} IS NOT NULL AND {column} NOT IN ({parents})"
        if key.ondelete == "SET NULL":
            new.execute(f"UPDATE {table.name} SET {column} = NULL WHERE {orphaned}")
        else:
            dropped += new.execute(f"DELETE FROM {table.name} WHERE {orphaned}").rowcount
    return dropped
