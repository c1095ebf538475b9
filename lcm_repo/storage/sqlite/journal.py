"""Choosing a file's journal mode."""

import random
import sqlite3
import time

from lcm_repo.storage import posix
from lcm_repo.storage.path_lock import time_left
from lcm_repo.storage.sqlite.errors import result_code

# WAL needs memory that all of a file's users share, which these do not give reliably.
UNSAFE_FOR_WAL = frozenset(
    {"9p", "afs", "ceph", "cifs", "fakeowner", "lustre", "nfs", "nfs4", "smb3", "smbfs"}
    | {"vboxsf", "virtiofs", "fuse.gcsfuse", "fuse.glusterfs", "fuse.grpcfuse", "fuse.sshfs"}
)


def use_wal_if_safe(connection: sqlite3.Connection, path: str, deadline: float) -> str | None:
    """Put a file in WAL mode. If it is not, or should not be, returns a sentence saying why."""
    file_system = posix.file_system_of(path)
    if file_system in UNSAFE_FOR_WAL:
        if _mode(connection) == "wal":  # switching under the file's other users is no safer
            return (
                f"{path} is in WAL mode on {file_system}, where sharing it can corrupt it; "
                "move it to a local disk"
            )
        reason = f"WAL is unsafe on {file_system}"
    elif (reason := _switch_to_wal(connection, deadline)) == "":
        return None
    if connection.execute("PRAGMA synchronous").fetchall() == [(2,)]:
        connection.execute("PRAGMA synchronous = EXTRA")  # as durable as FULL is with a WAL
    return f"{path} stays in the slower {_mode(connection)!r} journal mode: {reason}"


def _mode(connection: sqlite3.Connection) -> str:
    return str(connection.execute("PRAGMA journal_mode").fetchall()[0][0])


def _switch_to_wal(connection: sqlite3.Connection, deadline: float) -> str:
    """Why the file system refused, or an empty string."""
    while True:
        try:
            granted = connection.execute("PRAGMA journal_mode = WAL").fetchall() == [("wal",)]
        except sqlite3.OperationalError as error:
            if result_code(error) == sqlite3.SQLITE_PROTOCOL:
                return f"asking for WAL failed ({error})"
            # The switch fails at once, whatever the timeout, if another process is making it.
            if result_code(error) != sqlite3.SQLITE_BUSY or not time_left(deadline):
                raise
            time.sleep(random.uniform(0.001, 0.02))
        else:
            return "" if granted else "the file system declined WAL"
