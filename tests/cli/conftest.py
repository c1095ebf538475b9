import json
from typing import NamedTuple

import pytest

from lcm_repo.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run `lcm-repo` in this process: `run("stats", "--db", path)`."""
    for name in ("LCM_REPO_DB", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        status = main([str(each) for each in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def cli(run, target):
    """As `run`, on the database that the `store` fixture has."""
    return lambda command, *arguments: run(command, "--db", target, *arguments)
