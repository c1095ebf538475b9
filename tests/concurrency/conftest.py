import gc
import resource

import pytest

from lcm_repo.storage.sqlite.connection import SharedConnection


@pytest.fixture(autouse=True)
def few_descriptors():
    """The limit of a default macOS shell, with no earlier test's garbage holding any."""
    gc.collect()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.fixture
def closes(monkeypatch):
    """Grows by one each time that a SQLite connection is really closed."""
    closed = []
    really_close = SharedConnection.really_close

    def counting(connection):
        closed.append(id(connection))
        really_close(connection)

    monkeypatch.setattr(SharedConnection, "really_close", counting)
    return closed
