"""The PostgreSQL backend: a pool of connections, with writers kept apart by the server's locks.

Importing this package imports psycopg, so only `targets` does, and only when it is asked to.
"""

from lcm_repo.storage.postgres.address import Address, address_of
from lcm_repo.storage.postgres.backend import PostgresBackend
from lcm_repo.storage.schema.base import declare_for_postgresql

__all__ = ["Address", "PostgresBackend", "address_of"]

declare_for_postgresql()
