import pytest

import lcm_repo
from tests.maintenance.support import furnish
from tests.postgres.server import connect, sql

FILES_WITH_WORD = """
    SELECT relname FROM pg_class WHERE starts_with(relname, 'lcm_') AND relkind IN ('r', 'i')
    AND position('zyzzyva'::bytea IN pg_read_binary_file(pg_relation_filepath(oid))) > 0
"""


def on_disk(url):
    sql(url, "CHECKPOINT")
    return sql(url, FILES_WITH_WORD)


def test_a_vacuum_says_so_when_a_snapshot_keeps_deleted_text(store, target):
    furnish(store, word="zyzzyva")
    with connect(target) as reader, lcm_repo.open(target, timeout=0.2) as hasty:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        store.erase()
        with pytest.raises(lcm_repo.StoreBusy, match="deleted text may remain"):
            hasty.prune(vacuum=True, dry_run=False)
        assert on_disk(target)
    store.prune(vacuum=True, dry_run=False)
    assert on_disk(target) == []


def test_a_vacuum_removes_words_that_outlived_their_messages(store, target):
    furnish(store, word="zyzzyva")
    sql(target, "ALTER TABLE lcm_messages DISABLE TRIGGER lcm_search_forget")
    store.erase()
    furnish(store)
    store.prune(vacuum=True, dry_run=False)
    assert on_disk(target) == []
    assert store.doctor().healthy


def test_the_planner_keeps_no_sample_of_what_users_wrote(store, target):
    for name in ("one", "two"):
        furnish(store, name, word="zyzzyva")
    sql(target, "ANALYZE")
    samples = "concat(most_common_vals, histogram_bounds)"
    assert sql(target, f"SELECT attname FROM pg_stats WHERE {samples} ~ 'zyzzyva'") == []


def test_upkeep_works_in_a_schema_of_any_name(target):
    with lcm_repo.open(target, schema='100% "odd" {name}') as store:
        furnish(store)
        store.prune(vacuum=True, dry_run=False)
        assert store.doctor().healthy
