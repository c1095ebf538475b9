"""Appends that wait for one file commit together, and each still has its own outcome."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

import lcm_repo
from lcm_repo import Conflict, StoreBusy, StoreClosed, StoreFull
from lcm_repo.storage.sqlite.connection import SharedConnection
from tests.postgres.server import wait_for
from tests.support import PATIENCE, contents, user


@pytest.fixture
def store(path):
    with lcm_repo.open(path) as store:
        yield store


@contextmanager
def queued(store, *writes):
    """Hold the file while the writes line up as one group, led by the first."""
    groups = store._handle.factory._groups
    futures = []
    with ThreadPoolExecutor(len(writes)) as pool, store.transaction():
        for ahead, write in enumerate(writes):
            futures.append(pool.submit(write))
            wait_for(lambda n=ahead: futures[-1].done() or _riders(groups) == n)
        yield futures


def _riders(groups):
    boarding = groups._boarding
    return None if boarding is None else len(boarding)


def appending(store, text, **options):
    return partial(store.messages.append, "s", user(text), **options)


def test_waiting_appends_share_one_commit_and_keep_their_owners(store):
    statements = []
    with store.clone(owner="other") as other:
        writes = [appending(other if n % 2 else store, str(n)) for n in range(6)]
        with queued(store, *writes) as futures:
            store._handle.backend.raw.set_trace_callback(statements.append)
        assert statements.count("COMMIT") == 2  # the holder's, and the group's
        assert store.messages.history("s") == [each.result() for each in futures[::2]]
        assert other.messages.history("s") == [each.result() for each in futures[1::2]]


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_a_failure_is_only_its_own_writer_s(store, failing):
    writes = [
        appending(store, str(n), expected_revision=99 if n == failing else None) for n in range(3)
    ]
    with queued(store, *writes) as futures:
        pass
    assert isinstance(futures.pop(failing).exception(), Conflict)
    landed = sorted((each.result() for each in futures), key=lambda message: message.seq)
    assert store.messages.history("s") == landed


@pytest.mark.parametrize("closing", [0, 1])
def test_a_handle_that_closes_while_it_waits_writes_nothing(store, closing):
    handles = [store.clone(), store.clone()]
    with queued(store, *(appending(each, str(n)) for n, each in enumerate(handles))) as futures:
        handles.pop(closing).close()
    handles[0].close()
    assert isinstance(futures[closing].exception(), StoreClosed)
    assert contents(store.messages.history("s")) == [str(1 - closing)]


@pytest.mark.parametrize("hasty_first", [True, False])
def test_each_writer_has_its_own_timeout(store, path, hasty_first):
    with lcm_repo.open(path, timeout=0.2) as hasty:
        writes = [appending(store, "patient")]
        writes.insert(0 if hasty_first else 1, appending(hasty, "hasty"))
        with ThreadPoolExecutor(2) as pool, store.transaction():
            futures = [pool.submit(writes[0])]
            wait_for(lambda: futures[0].done() or _riders(store._handle.factory._groups) == 0)
            futures.append(pool.submit(writes[1]))
            assert isinstance(futures[0 if hasty_first else 1].exception(PATIENCE), StoreBusy)
    assert contents(store.messages.history("s")) == ["patient"]


def test_a_failed_commit_acknowledges_none_of_the_group(store, monkeypatch):
    def commit(connection):
        if connection.execute("SELECT 1 FROM lcm_messages").fetchall():
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
        sqlite3.Connection.commit(connection)

    with monkeypatch.context() as patch:
        patch.setattr(SharedConnection, "commit", commit)
        with queued(store, *(appending(store, text) for text in "abc")) as futures:
            pass

    assert [type(each.exception()) for each in futures] == [StoreFull] * 3
    assert store.messages.history("s") == []
