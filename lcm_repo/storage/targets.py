"""From what a caller passes to `open` to the factory for that database."""

import os
import re

from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError

from lcm_repo.errors import InvalidInput
from lcm_repo.storage import registry
from lcm_repo.storage.factory import UnitOfWorkFactory
from lcm_repo.storage.sqlite import SQLiteBackend

Target = str | os.PathLike[str]

_MEMORY = ":memory:"
_URL_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9]+)(?:\+\w+)?://")


def factory_for(target: Target) -> UnitOfWorkFactory:
    """The one factory for a database, however its path is spelt."""
    if not isinstance(target, str | os.PathLike):
        raise InvalidInput(f"target must be a path or a URL, not {type(target).__name__}")
    location = os.fsdecode(target)
    if scheme := _URL_SCHEME.match(location):
        if scheme[1] != "sqlite":
            raise InvalidInput(f"{scheme[1]}:// is not supported; give a path or a sqlite:/// URL")
        location = _path_in(location)
    if location == _MEMORY:
        return registry.factory_for(object(), lambda: SQLiteBackend(None))
    path = _canonical(location)
    return registry.factory_for(path, lambda: SQLiteBackend(path))


def _path_in(location: str) -> str:
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.host or url.username or url.query:
        raise InvalidInput(
            "a SQLite URL is sqlite:///relative/path or sqlite:////absolute/path, with no host "
            "or query"
        )
    return url.database or ""


def _canonical(location: str) -> str:
    if not location:
        raise InvalidInput("target is empty; give a path, or ':memory:' for a throwaway store")
    try:
        return os.path.realpath(os.path.expanduser(location))
    except ValueError as error:
        raise InvalidInput(f"target is not a usable path: {error}") from error
