"""Write from many threads and processes, kill them at random, and check that nothing was lost.

Each thread writes keyed batches, compacts and searches, and notes in a ledger every batch that was
acknowledged. A killed process's successor retries the batch that was under way. At the end the
store must agree with the ledger, with its own index, and with `doctor`.
"""

import argparse
import json
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path

import lcm_repo

BATCH = 3
SHARED_SESSIONS = 4
DESCRIPTORS = 256
OWNER = "stress"
WORD = "ledgered"


def write_for_ever(store: lcm_repo.Store, ledger: Path, lane: int) -> None:
    """A ledger has one line for each of a lane's acknowledged batches: its first message's id."""
    with (
        ledger.open("a+b", buffering=0) as lines,
        lcm_repo.LCMEngine(store, max_tokens=900) as engine,
    ):
        lines.seek(0)
        for number in count(lines.read().count(b"\n")):
            session = f"session-{lane % SHARED_SESSIONS}-{number // 25}"
            keys = [f"{lane}.{number}.{part}" for part in range(BATCH)]
            bodies = [{"role": "user", "content": f"{WORD} {key}"} for key in keys]
            with store.clone() as clone:
                first = clone.messages.extend(session, bodies, keys=keys)[0]
            lines.write(b"%d\n" % first.id)
            if number % 10 == 9:
                engine.start_session(session)
                engine.context()
                if not store.messages.search(keys[0], session_id=session):
                    raise AssertionError(f"search missed {keys[0]}, which was acknowledged")


def work(target: str, ledgers: list[Path]) -> None:
    def fail(failure: threading.ExceptHookArgs) -> None:
        traceback.print_exception(failure.exc_value)
        os._exit(1)

    threading.excepthook = fail
    store = lcm_repo.open(target, owner=OWNER, timeout=120)
    for ledger in ledgers:
        threading.Thread(target=write_for_ever, args=(store, ledger, int(ledger.name))).start()
    threading.Event().wait()


def run(target: str, ledgers: list[list[Path]], seconds: float, kills: int, seed: int) -> int:
    """Keep a worker on each list of ledgers. Returns how many failed by themselves."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "lcm_repo.store", "lcm_repo.engine"])
    rng = random.Random(seed)

    def start(slot: int) -> BaseProcess:
        worker = context.Process(target=work, args=(target, ledgers[slot]), daemon=True)
        worker.start()
        return worker

    def kill(worker: BaseProcess) -> bool:
        worker.kill()
        worker.join()
        failed = worker.exitcode != -signal.SIGKILL
        worker.close()
        return failed

    def progress(slot: int) -> int:
        return sum(ledger.stat().st_size for ledger in ledgers[slot] if ledger.exists())

    workers = [start(slot) for slot in range(len(ledgers))]
    started_at = [0] * len(workers)
    failures, end = 0, time.monotonic() + seconds
    try:
        for left in range(kills, 0, -1):
            slot = rng.randrange(len(workers))
            # A worker killed before its first write would prove nothing.
            while progress(slot) == started_at[slot] and workers[slot].is_alive():
                time.sleep(0.005)
            time.sleep(rng.uniform(0, max(0.02, 2 * (end - time.monotonic()) / (left + 1))))
            failures += kill(workers[slot])
            started_at[slot] = progress(slot)
            workers[slot] = start(slot)
        time.sleep(max(0, end - time.monotonic()))
    finally:
        failures += sum([kill(worker) for worker in workers])
    return failures


def all_messages(store: lcm_repo.Store) -> Iterator[list[lcm_repo.Message]]:
    for session in store.sessions.recent(limit=10**9).items:
        yield store.messages.history(session.id)


def audit(store: lcm_repo.Store, ledgers: list[Path]) -> dict[str, int]:
    batches: dict[str, list[lcm_repo.Message]] = defaultdict(list)
    unsearchable = 0
    for history in all_messages(store):
        hits = store.messages.search(WORD, session_id=history[0].session_id, limit=10**9)
        unsearchable += len({each.id for each in history} ^ {hit.message.id for hit in hits})
        for message in history:
            batches[message.text.split()[1].rpartition(".")[0]].append(message)
    acknowledged = {
        f"{ledger.name}.{number}": int(line)
        for ledger in ledgers
        if ledger.exists()
        for number, line in enumerate(ledger.read_text().split())
    }
    first_ids = {name: batch[0].id for name, batch in batches.items()}
    return {
        "acknowledged_batches": len(acknowledged),
        "summaries": store.stats().summaries,
        "lost": sum(first_ids.get(name) != first for name, first in acknowledged.items()),
        "duplicated": sum(len(batch) > BATCH for batch in batches.values()),
        # A retry would complete half a batch, but not at the same instant.
        "partial": sum(
            len(batch) < BATCH or batch[0].created_at != batch[-1].created_at
            for batch in batches.values()
        ),
        "unsearchable": unsearchable,
        "doctor_errors": sum(each.severity == "error" for each in store.doctor().findings),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", help="a new file or an empty database; else a temporary file")
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--threads", type=int, default=4, help="in each process")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=20, help="at least; kills may take longer")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, hard_limit))
    with tempfile.TemporaryDirectory() as folder:
        target = options.db or f"{folder}/stress.db"
        with lcm_repo.open(target, owner=OWNER) as store:
            if store.stats().sessions:
                parser.error("that database holds an earlier run")
        lanes = [Path(folder, str(lane)) for lane in range(options.processes * options.threads)]
        ledgers = [lanes[slot :: options.processes] for slot in range(options.processes)]
        failures = run(target, ledgers, options.seconds, options.kills, options.seed)
        with lcm_repo.open(target, owner=OWNER) as store:
            report = {"kills": options.kills, **audit(store, lanes), "failed_workers": failures}
    print(json.dumps(report, indent=2))
    faults = report.keys() - {"kills", "acknowledged_batches", "summaries"}
    return int(any(report[name] for name in faults) or not report["acknowledged_batches"])


if __name__ == "__main__":
    sys.exit(main())
