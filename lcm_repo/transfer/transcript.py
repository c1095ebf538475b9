"""A conversation on its way into a store."""

import tempfile
from collections.abc import Iterator
from typing import IO

from lcm_repo.content.codec import encode_object
from lcm_repo.errors import InvalidInput

# Past this a transcript waits on disk, and is stored in several transactions.
STEP_CHARS = 256 * 1024
STEP_MESSAGES = 100


class Transcript:
    """Checked messages in their stored form, of any number. Close it when done.

    `flaw` is the first reason why it cannot be stored. Reading all of a conversation before
    storing any is what keeps a bad one from being half written.
    """

    def __init__(self, line: int | None) -> None:
        self.line = line
        self.id: str | None = None
        self.flaw: str | None = None
        self.count = 0
        self.size = 0
        self._held: list[str] = []
        self._spilled: IO[str] | None = None

    @property
    def is_long(self) -> bool:
        """Whether it is too much for memory, or for one short transaction."""
        return self._spilled is not None

    def add(self, body: object) -> None:
        """Append a message, or note its flaw."""
        if self.flaw is None:
            try:
                self.add_encoded(encode_object(body, f"messages[{self.count}]"))
            except InvalidInput as error:
                self.flaw = str(error)

    def add_encoded(self, json: str) -> None:
        """Append a message that is already in its stored form."""
        self._held.append(json)
        self.count += 1
        self.size += len(json)
        if self._spilled is None and (self.size > STEP_CHARS or self.count > STEP_MESSAGES):
            self._spilled = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        if self._spilled is not None:
            self._spilled.writelines(f"{each}\n" for each in self._held)
            self._held.clear()

    def __iter__(self) -> Iterator[str]:
        """The messages from the first. Only the latest iterator is valid."""
        if self._spilled is None:
            return iter(self._held)
        self._spilled.seek(0)
        return (line[:-1] for line in self._spilled)

    def close(self) -> None:
        if self._spilled is not None:
            self._spilled.close()
