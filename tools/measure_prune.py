"""Measure how long `prune` holds the write lock while it deletes one long session."""

import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import lcm_repo
from lcm_repo.storage.handle import Handle

MESSAGES, PER_SUMMARY = 15_000, 30


def fill(store: lcm_repo.Store) -> None:
    bodies = [{"role": "user", "content": f"message {n} " * 40} for n in range(MESSAGES)]
    ids = [message.id for message in store.messages.extend("long", bodies)]
    with store.transaction():
        for at in range(0, MESSAGES, PER_SUMMARY):
            store.summaries.add("long", "a summary " * 50, message_ids=ids[at : at + PER_SUMMARY])


def transaction_times(store: lcm_repo.Store) -> list[float]:
    """Milliseconds for each of a prune's transactions, with its commit."""
    times, exclusive = [], Handle.exclusive

    def timed(handle: Handle, action: Any) -> Any:
        start = time.perf_counter()
        result = exclusive(handle, action)
        times.append((time.perf_counter() - start) * 1000)
        return result

    with mock.patch.object(Handle, "exclusive", timed):
        pruned = store.prune(older_than=timedelta(0), dry_run=False)
    assert pruned.messages == MESSAGES
    return times


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, lcm_repo.open(Path(folder, "a.db")) as opened:
        fill(opened)
        taken = transaction_times(opened)
    print(
        f"{len(taken)} transactions: first {taken[0]:.1f} ms, median "
        f"{statistics.median(taken):.1f} ms, longest {max(taken):.1f} ms, all {sum(taken):.0f} ms"
    )
