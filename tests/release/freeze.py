"""Write the fixtures of a new format, once: `python -m tests.release.freeze`."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import lcm_repo
from lcm_repo.storage.migration import HEAD
from tests.postgres.server import program, running_server
from tests.support import sql, user
from tests.transfer.whole.support import exported, picture, seed

FORMATS = Path(__file__).with_name("formats")


def fill(store, expected):
    seed(store)
    store.messages.extend("indexed", [user(f"live {n}") for n in range(20)])
    store.messages.search("live")
    seen = {"at": time.time_ns(), "picture": json.loads(picture(store))}
    expected.write_text(json.dumps(seen, separators=(",", ":")) + "\n")


def main():
    folder = FORMATS / HEAD
    folder.mkdir()  # a released format's fixtures never change
    with tempfile.TemporaryDirectory() as scratch:
        with lcm_repo.open(f"{scratch}/store.db") as store:
            fill(store, folder / "sqlite.json")
            (folder / "export.jsonl").write_bytes(exported(store))
        sql(f"{scratch}/store.db", "VACUUM")
        (folder / "sqlite.db").write_bytes(Path(scratch, "store.db").read_bytes())
    with running_server() as server, server.database() as url:
        with lcm_repo.open(url) as store:
            fill(store, folder / "postgres.json")
        dump = subprocess.check_output([program("pg_dump"), "--no-owner", "--inserts", url])
    lines = [line for line in dump.splitlines(True) if line.strip() and line[:1] not in b"-\\"]
    (folder / "postgres.sql").write_bytes(b"".join(lines))


if __name__ == "__main__":
    main()
