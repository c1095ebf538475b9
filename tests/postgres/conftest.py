import pytest
from sqlalchemy import create_engine

from tests.postgres.server import running_pgbouncer


@pytest.fixture
def target(postgres_url):
    return postgres_url


@pytest.fixture(params=["direct", "pgbouncer"])
def route(request, postgres_server, target):
    """The database's URL, or that of a pooler with fewer connections than it has clients."""
    if request.param == "direct":
        yield target
        return
    with running_pgbouncer(postgres_server, target, connections=3) as url:
        yield url


@pytest.fixture
def make_engine(target):
    """Makes a host's own engine on the database."""
    engines = []

    def make(**options):
        engines.append(create_engine(target.replace("://", "+psycopg://"), **options))
        return engines[-1]

    yield make
    for engine in engines:
        engine.dispose()
