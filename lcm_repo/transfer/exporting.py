"""Sessions as transcript lines."""

import re
from collections.abc import Iterator

from lcm_repo.content.codec import decode, encode
from lcm_repo.store import Store
from lcm_repo.transfer import paging

# JSON allows these as they are, but a terminal acts on them, or a reader takes them for line ends.
_ACTIVE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def transcript_line(store: Store, session_id: str) -> Iterator[bytes]:
    """A session's `{"id": ..., "messages": [...]}` line in UTF-8, a message at a time."""
    yield b'{"id":' + inert(encode(session_id, "id")) + b',"messages":['
    for position, json in enumerate(paging.stored_bodies(store, session_id)):
        decode(json)  # a damaged body must fail the export, not the import that relies on it
        yield (b"," if position else b"") + inert(json)
    yield b"]}\n"


def inert(json: str) -> bytes:
    """The same JSON in UTF-8, with nothing that a terminal would act on."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", json).encode()
