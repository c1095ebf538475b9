import pytest
from hypothesis import HealthCheck, settings

import lcm_repo

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def path(tmp_path):
    """Where a SQLite file can be made, for tests of what only SQLite does."""
    return tmp_path / "agent.db"


@pytest.fixture(params=["sqlite"])
def target(request):
    """A new database on each backend, as a string. A test that uses it is a contract test."""
    return str(request.getfixturevalue("path"))


@pytest.fixture
def store(target):
    with lcm_repo.open(target) as store:
        yield store
