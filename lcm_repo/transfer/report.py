"""What an import did, and what it could not do."""

from collections.abc import Callable

from msgspec import Struct

# A file of nothing but bad lines must not fill the memory, or the screen.
MAX_LISTED = 1_000


class Remark(Struct, frozen=True):
    """Something about a place in a file. `line` is `None` if it is about the whole."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"


class Report(Struct):
    """Running totals. The fields are the keys of `lcm-repo import --json`, and so are fixed.

    A problem is input that was refused. An omission is a part of accepted input that a store has
    no place for.
    """

    sessions_read: int = 0
    sessions_added: int = 0
    messages_added: int = 0
    messages_present: int = 0
    summaries_added: int = 0
    assertions_added: int = 0
    responses_added: int = 0
    problem_count: int = 0
    problems: list[Remark] = []
    omission_count: int = 0
    omissions: list[Remark] = []


Listener = Callable[[Remark], None]
