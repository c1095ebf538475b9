"""The SQLite backend: one connection for each file, shared by the whole process."""

from lcm_repo.storage.sqlite.backend import SQLiteBackend

__all__ = ["SQLiteBackend"]
