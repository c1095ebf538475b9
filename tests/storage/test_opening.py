import copy
import os
import pickle
import stat

import pytest

import lcm_repo
from lcm_repo import Conflict, InvalidInput, SchemaMismatch, StoreClosed, StoreUnavailable
from tests.support import contents, descriptors, run_python, sql, user


def files_in(folder):
    # The -shm file is SQLite's scratch memory, which any reader rebuilds.
    return {each.name: each.read_bytes() for each in folder.iterdir() if "-shm" not in each.name}


def test_a_new_file_is_private_and_in_wal_mode(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with lcm_repo.open("~/new/odd ?#%20 name.db") as store:
        store.messages.append("s", user("a"))
        modes = {stat.S_IMODE(each.stat().st_mode) for each in (tmp_path / "new").iterdir()}
    assert modes == {0o600}
    assert sql(tmp_path / "new/odd ?#%20 name.db", "PRAGMA journal_mode") == [("wal",)]


def test_memory_is_private_to_a_handle_and_its_clones():
    with lcm_repo.open(":memory:") as first, lcm_repo.open(":memory:") as second:
        first.messages.append("s", user("a"))
        assert second.stats().messages == 0
        clone = first.clone()
    with clone:
        assert contents(clone.messages.history("s")) == ["a"]


@pytest.mark.parametrize(
    "bad",
    ["", None, 3, "a\x00b", "mysql://u:secret@h/d", "sqlite://h/a", " postgresql://u:secret@h/d"],
    ids=ascii,
)
def test_a_bad_target_is_refused(bad):
    with pytest.raises(InvalidInput) as raised:
        lcm_repo.open(bad)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "options",
    [
        {"owner": ""},
        {"timeout": -1},
        {"timeout": float("nan")},
        {"durability": "off"},
        {"token_counter": 3},
        {"max_responses": 0},
    ],
    ids=str,
)
def test_a_bad_option_creates_nothing(path, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        lcm_repo.open(path, **options)
    assert not path.exists()


def test_a_closed_handle_says_so(store):
    store.close()
    store.close()
    assert store.closed
    for attempt in (
        store.clone,
        store.stats,
        store.__enter__,
        lambda: store.transaction().__enter__(),
        lambda: store.messages.append("s", user("a")),
        lambda: store.messages.extend("s", []),
        lambda: store.messages.search(""),
    ):
        with pytest.raises(StoreClosed):
            attempt()


def test_copies_are_clones_and_pickling_is_refused(store):
    with copy.deepcopy(store) as deep, copy.copy(store) as shallow:
        deep.messages.append("s", user("a"))
        assert shallow.stats().messages == 1
    assert not store.closed
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(store)
    with pytest.raises(InvalidInput, match="owner"):
        store.clone(owner=None)


def test_read_only_belongs_to_the_handle(target):
    lcm_repo.open(target).close()
    with lcm_repo.open(target, read_only=True) as reader, lcm_repo.open(target) as writer:
        writer.messages.append("s", user("a"))
        with pytest.raises(StoreUnavailable, match="read-only"):
            reader.messages.append("s", user("b"))
        assert contents(reader.messages.history("s")) == ["a"]


def test_read_only_never_creates_a_database(tmp_path):
    with pytest.raises(StoreUnavailable, match="no database"):
        lcm_repo.open(tmp_path / "folder" / "a.db", read_only=True)
    assert list(tmp_path.iterdir()) == []


def test_durability_belongs_to_the_open_database(target):
    with lcm_repo.open(target, durability="normal") as first:
        lcm_repo.open(target).close()
        with pytest.raises(Conflict, match="'normal'"):
            lcm_repo.open(target, durability="full")
    assert first.closed
    with lcm_repo.open(target), pytest.raises(Conflict, match="'full'"):
        lcm_repo.open(target, durability="normal")


def foreign(path):
    sql(path, "CREATE TABLE messages (id)", "INSERT INTO messages VALUES (1)")


def foreign_with_a_leftover_wal(path):
    run_python(
        """
        import os, sqlite3, sys
        connection = sqlite3.connect(sys.argv[1])
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE messages (id)")
        os._exit(0)
        """,
        path,
    )


def not_a_database(path):
    path.write_text("notes\n" * 100)


def newer(path):
    lcm_repo.open(path).close()
    sql(path, "UPDATE lcm_alembic_version SET version_num = '9999'")


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (foreign, "another program's"),
        (foreign_with_a_leftover_wal, "another program's"),
        (not_a_database, "not a SQLite database"),
        (newer, "newer release"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_untouched(path, make, said):
    make(path)
    before = files_in(path.parent), descriptors()
    with pytest.raises(SchemaMismatch, match=said):
        lcm_repo.open(path)
    assert (files_in(path.parent), descriptors()) == before


def test_a_folder_or_a_hard_link_is_refused(path):
    with pytest.raises(StoreUnavailable, match="not a regular file"):
        lcm_repo.open(path.parent)
    lcm_repo.open(path).close()
    with pytest.raises(StoreUnavailable):
        lcm_repo.open(path / "inside.db")
    os.link(path, path.with_name("link.db"))
    with pytest.raises(StoreUnavailable, match="hard links"):
        lcm_repo.open(path)


def test_opening_a_current_file_writes_nothing_and_loads_little(path):
    with lcm_repo.open(path) as store:
        store.messages.append("s", user("a"))
    before = files_in(path.parent)
    loaded = run_python(
        """
        import sys, lcm_repo
        with lcm_repo.open(sys.argv[1]) as store:
            store.sessions.recent()
        unwanted = {"alembic", "typer", "rich", "psycopg", "sqlalchemy.dialects.postgresql"}
        print(*unwanted & set(sys.modules))
        """,
        path,
    )
    assert (loaded.split(), files_in(path.parent)) == ([], before)


def test_an_exit_handler_registered_first_can_still_write(path):
    run_python(
        """
        import atexit, sys
        atexit.register(lambda: store.messages.append("s", {"content": "last words"}))
        import lcm_repo
        store = lcm_repo.open(sys.argv[1])
        """,
        path,
    )
    with lcm_repo.open(path) as store:
        assert contents(store.messages.history("s")) == ["last words"]


def test_calling_the_class_points_to_open(path):
    with pytest.raises(lcm_repo.InvalidInput, match=r"lcm_repo\.open"):
        lcm_repo.Store(path)
