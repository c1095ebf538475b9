"""Upkeep on PostgreSQL, which guards its own pages and has its own tools for backups."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from psycopg.sql import Identifier

from lcm_repo.errors import InvalidInput
from lcm_repo.records import Finding
from lcm_repo.storage.backend import Access
from lcm_repo.storage.handle import Handle
from lcm_repo.storage.postgres import index
from lcm_repo.storage.schema import metadata
from lcm_repo.storage.unit_of_work import UnitOfWork
from lcm_repo.storage.upkeep import Examination, reindex

_SETTINGS = "SELECT current_setting('server_version'), current_setting('fsync')"
_SIZES = """
    SELECT relname, pg_total_relation_size(c.oid)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %(schema)s AND relname = ANY (%(tables)s)
"""


class PostgresUpkeep:
    """Implements `Upkeep`."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @contextmanager
    def snapshot(self) -> Iterator[UnitOfWork]:
        handle = self._handle
        factory, options = handle.factory, handle.options
        with (
            factory.transaction(handle.lease.token, options.owner, options.timeout, Access.READ),
            factory.translating(),
        ):
            work = handle.read(lambda work: work)
            work.driver.execute("SAVEPOINT lcm_snapshot", {})
            yield work
            # A query that failed on a broken index is a finding, not a failed transaction.
            work.driver.execute("ROLLBACK TO lcm_snapshot", {})

    def examine(self, work: UnitOfWork) -> Examination:
        [(version, fsync)] = work.driver.execute(_SETTINGS, {}).fetchall()
        findings = []
        if fsync != "on":
            detail = "the server runs without fsync, so a power cut can lose or damage data"
            findings.append(Finding("fsync", "warning", detail, "set fsync = on"))
        return Examination({"postgresql": version, "table_bytes": _size(work)}, findings)

    def backup(self, destination: Path) -> None:
        raise InvalidInput("backup works on a SQLite file; on PostgreSQL, use pg_dump")

    def check_room(self, *, deleting: int) -> None:
        """Nothing: a client cannot see the server's disk. A rewrite that fails is rolled back."""

    def rebuild_index(self) -> None:
        reindex(self._handle)

    def vacuum(self) -> int:
        sizes = self._handle.read(_sizes)
        for table in sizes:
            self._handle.write(partial(_rewrite, table=table))
        return max(0, sum(sizes.values()) - self._handle.read(_size))


def _sizes(work: UnitOfWork) -> dict[str, int]:
    names = {"schema": work.backend.schema, "tables": [*metadata.tables, index.TABLE]}
    return dict(work.driver.execute(_SIZES, names).fetchall())


def _size(work: UnitOfWork) -> int:
    return sum(_sizes(work).values())


def _rewrite(work: UnitOfWork, table: str) -> None:
    """As VACUUM FULL, but it can run in a transaction, and so obeys the handle's timeout."""
    name = Identifier(work.backend.schema or "", table).as_string().replace("%", "%%")
    work.driver.execute(f"CLUSTER {name} USING {table}_pk", {})
