"""Releasing dropped handles off the loop, since the last one closes the database."""

import threading
from queue import SimpleQueue

from lcm_repo.storage import posix
from lcm_repo.storage.handle import Handle


class _Reaper:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._dropped: SimpleQueue[Handle] = SimpleQueue()
        self._lock = threading.Lock()
        self._started = False

    def start(self) -> None:
        """Call ahead of need: a finalizer can run anywhere, so it may not start a thread."""
        with self._lock:
            if not self._started:
                threading.Thread(target=self._work, name="lcm-repo-reaper", daemon=True).start()
                self._started = True

    def drop(self, handle: Handle) -> None:
        """Safe in a finalizer. It takes no lock."""
        if self._started and not handle.lease.released:
            self._dropped.put(handle)

    def _work(self) -> None:
        while True:
            handle = self._dropped.get()
            handle.factory.abandon(handle.lease.token)
            del handle


reaper = _Reaper()
posix.on_fork(lambda: None, lambda: None, reaper.reset)
