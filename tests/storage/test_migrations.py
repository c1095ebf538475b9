import subprocess
import sys
from pathlib import Path

from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect

import lcm_repo
from lcm_repo.storage import migration, schema
from tests.support import sql, together, user

ROOT = Path(__file__).parents[2]
INDEXES = "SELECT sql FROM sqlite_master WHERE type = 'index'"


def alembic(path, *command):
    return subprocess.run(
        [sys.executable, "-m", "alembic", "-x", f"db={path}", *command],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )


def described(path):
    """Every table's definition, partial indexes and checks included, which Alembic overlooks."""
    engine = create_engine(f"sqlite:///{path}")
    try:
        found = inspect(engine)
        return {
            table: [
                [
                    (each["name"], str(each["type"]), each["nullable"])
                    for each in found.get_columns(table)
                ],
                found.get_pk_constraint(table),
                *(
                    sorted(map(str, part(table)))
                    for part in (
                        found.get_foreign_keys,
                        found.get_unique_constraints,
                        found.get_check_constraints,
                    )
                ),
                sql(
                    path,
                    f"{INDEXES} AND tbl_name = '{table}' ORDER BY 1",
                ),
                sql(
                    path,
                    f"SELECT sql LIKE '%AUTOINCREMENT%' FROM sqlite_master WHERE name = '{table}'",
                ),
            ]
            for table in found.get_table_names()
            if table != schema.VERSION_TABLE
        }
    finally:
        engine.dispose()


def test_the_migrated_schema_is_the_declared_one(path):
    lcm_repo.open(path).close()
    declared = path.with_name("declared.db")
    engine = create_engine(f"sqlite:///{declared}")
    schema.metadata.create_all(engine)
    engine.dispose()
    assert described(path) == described(declared)
    assert all(name.startswith("lcm_") for name in described(path))


def test_the_known_revisions_are_the_scripts():
    scripts = ScriptDirectory(str(migration.script_location())).walk_revisions()
    assert tuple(reversed([script.revision for script in scripts])) == migration.REVISIONS


def test_the_alembic_command_upgrades_and_finds_nothing_to_generate(path):
    assert alembic(path, "upgrade", "head").returncode == 0
    with lcm_repo.open(path, read_only=True) as store:
        assert store.stats().messages == 0
    with lcm_repo.open(path) as store:
        store.messages.extend("s", [user("enough to build the index")] * 300)
    check = alembic(path, "check")
    assert check.returncode == 0, check.stdout + check.stderr


def test_the_alembic_command_refuses_another_programs_file(path):
    sql(path, "CREATE TABLE messages (id)")
    assert alembic(path, "upgrade", "head").returncode != 0
    assert sql(path, "SELECT name FROM sqlite_master") == [("messages",)]


def test_threads_migrate_different_files_at_once(tmp_path):
    def work(index):
        with lcm_repo.open(tmp_path / f"{index}.db") as store:
            return store.messages.append("s", user("a")).id

    assert together(8, work) == [1] * 8
