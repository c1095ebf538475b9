"""Opening a raw SQLite connection, and telling whether its file is ours."""

import os
import sqlite3
from urllib.parse import quote

from lcm_repo.errors import SchemaMismatch, StoreUnavailable
from lcm_repo.storage.schema import VERSION_TABLE

OLDEST_SQLITE = (3, 35, 0)  # the first with RETURNING


class SharedConnection(sqlite3.Connection):
    """A connection that only its backend can close.

    SQLAlchemy discards a connection when Ctrl-C lands inside it. That would destroy an in-memory
    database, and leave a file locked until the garbage collector came by.
    """

    def close(self) -> None:
        """Do nothing."""

    def really_close(self) -> None:
        super().close()


def connect(path: str | None, *, timeout: float, read_only: bool = False) -> SharedConnection:
    """A connection to an existing file, or to memory, on which we begin transactions ourselves."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreUnavailable(
            f"this Python has SQLite {sqlite3.sqlite_version}; lcm-repo needs 3.35 or later"
        )
    mode = "ro" if read_only else "rw"
    return sqlite3.connect(
        ":memory:" if path is None else f"file:{quote(os.fsencode(path))}?mode={mode}",
        uri=True,
        timeout=min(timeout, 2_000_000),
        isolation_level=None,
        check_same_thread=False,
        cached_statements=256,
        factory=SharedConnection,
    )


def stored_revision(connection: sqlite3.Connection, name: str) -> str | None:
    """The file's revision, or `None` if it is empty. Refuses another program's database."""
    tables = {row[0] for row in connection.execute("SELECT name FROM sqlite_master").fetchall()}
    if VERSION_TABLE in tables:
        rows = connection.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchall()
        if rows:
            return str(rows[0][0])
    if tables - {VERSION_TABLE, f"sqlite_autoindex_{VERSION_TABLE}_1", "sqlite_sequence"}:
        raise SchemaMismatch(
            f"{name} is another program's database and was left untouched; give another path, "
            "or copy its history with `lcm-repo import`"
        )
    return None
