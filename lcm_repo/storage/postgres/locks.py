"""Advisory locks. Each ends with its transaction, so a pooler never passes one on."""

from hashlib import blake2b
from typing import Literal

Subject = Literal["owner", "migration", "index"]


def lock(schema: str | None, subject: Subject, name: str = "", *, shared: bool = False) -> str:
    """The statement that takes a lock. Every release must derive the same key for it."""
    digest = blake2b(f"lcm-repo\0{schema}\0{subject}\0{name}".encode(), digest_size=8).digest()
    key = int.from_bytes(digest) >> 1
    return f"SELECT pg_advisory_xact_lock{'_shared' if shared else ''}({key})"
