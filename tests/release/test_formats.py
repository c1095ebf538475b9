"""Stored data keeps opening: each released format, as that release wrote it."""

import json
import shutil
import time

import pytest

import lcm_repo
from lcm_repo.storage.migration import REVISIONS
from tests.postgres.server import sql
from tests.release.freeze import FORMATS
from tests.support import user
from tests.transfer.whole.support import errors, imported, picture

each_format = pytest.mark.parametrize(
    "folder", [FORMATS / each for each in REVISIONS], ids=REVISIONS
)


def as_far_as(expected, seen):
    """What was seen, less any fields that records have gained since."""
    if isinstance(expected, dict) and isinstance(seen, dict):
        return {key: as_far_as(expected[key], seen[key]) for key in seen if key in expected}
    if isinstance(expected, list) and isinstance(seen, list) and len(seen) == len(expected):
        return list(map(as_far_as, expected, seen))
    return seen


@pytest.fixture
def expecting(monkeypatch):
    """Reads what a release saw, and turns the clock back so that no view has expired."""

    def read(file):
        recorded = json.loads(file.read_text())
        monkeypatch.setattr(time, "time_ns", lambda: recorded["at"])
        return recorded["picture"]

    return read


def assert_whole(store, expected):
    seen = as_far_as(expected, json.loads(picture(store)))
    assert json.dumps(seen, indent=1) == json.dumps(expected, indent=1)
    assert store.messages.append("indexed", user("goes on")).seq == 21
    assert errors(store) == []


@each_format
def test_a_released_file_opens_whole(folder, path, expecting):
    expected = expecting(folder / "sqlite.json")
    with lcm_repo.open(shutil.copy(folder / "sqlite.db", path)) as store:
        assert_whole(store, expected)


@each_format
def test_a_released_postgresql_database_opens_whole(folder, postgres_url, expecting):
    expected = expecting(folder / "postgres.json")
    sql(postgres_url, (folder / "postgres.sql").read_bytes())
    with lcm_repo.open(postgres_url) as store:
        assert_whole(store, expected)


@each_format
def test_a_released_export_imports_whole(folder, store, expecting):
    expected = expecting(folder / "sqlite.json")
    assert imported(store, (folder / "export.jsonl").read_bytes()).problems == []
    assert_whole(store, expected)
