"""Commands that move conversations in and out: `import` and `export`."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lcm_repo.cli import output, stores
from lcm_repo.cli.options import DEFAULT_OWNER, Db, Json, Owner
from lcm_repo.errors import NotFound

if TYPE_CHECKING:
    from lcm_repo.transfer.report import Remark, Report
    from lcm_repo.transfer.sources import Source

_STANDARD_INPUT = "-"


def import_(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="JSON or JSON Lines; - is standard input."),
    ],
    db: Db,
    owner: Owner = DEFAULT_OWNER,
    as_json: Json = False,
) -> None:
    """Store the conversations in files, adding only what is new."""
    from lcm_repo.transfer.importing import import_sources

    if not any(name == _STANDARD_INPUT or os.path.exists(name) for name in files):
        raise NotFound(f"there is no file {' or '.join(files)}; check the path")
    with (
        stores.for_creating(db, owner) as store,
        output.progress("Importing", _total_bytes(files)) as advance,
    ):
        report = import_sources(
            store, _opened(files, advance), lambda problem: output.complain(str(problem))
        )
    with output.ending_with(failure=report.problem_count > 0):
        if as_json:
            output.print_json(report)
        else:
            _summarise(report)


def _opened(files: list[str], advance: Callable[[int], None]) -> Iterator[Source | Remark]:
    from lcm_repo.transfer.report import Remark
    from lcm_repo.transfer.sources import Source

    for name in files:
        if name == _STANDARD_INPUT:
            yield Source("<stdin>", sys.stdin.buffer, None, advance)
            continue
        shown = output.without_password(name)
        try:
            stream = Path(name).open("rb")  # noqa: SIM115 - only the opening is to be caught
        except OSError as error:
            yield Remark(shown, None, f"cannot be opened: {error.strerror}")
            continue
        with stream:
            yield Source(shown, stream, Path(name), advance)


def _total_bytes(files: list[str]) -> int | None:
    """`None` if a pipe is among them."""
    if _STANDARD_INPUT in files:
        return None
    found = [os.stat(name) for name in files if os.path.exists(name)]
    if any(stat.S_ISFIFO(each.st_mode) for each in found):
        return None
    return sum(each.st_size for each in found)


def _summarise(report: Report) -> None:
    counted = output.counted
    for omission in report.omissions:
        output.note(str(omission))
    summary = (
        f"Read {counted(report.conversations, 'conversation')}. Added "
        f"{counted(report.sessions_added, 'session')} and "
        f"{counted(report.messages_added, 'message')}"
    )
    present = f"; {report.messages_present:,} already stored" if report.messages_present else ""
    output.say(f"{summary}{present}.")
    if report.problem_count:
        listed = len(report.problems)
        which = f" (the first {listed:,} are listed)" if listed < report.problem_count else ""
        output.complain(f"{counted(report.problem_count, 'problem')}{which}; fix and import again")


def export(
    db: Db,
    session_ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SESSION]...", help="The sessions to write; by default, all."),
    ] = None,
    owner: Owner = DEFAULT_OWNER,
) -> None:
    """Write sessions to standard output as JSON Lines, one session a line."""
    from lcm_repo.transfer import exporting, paging

    with stores.for_reading(db, owner) as store:
        named = [stores.existing_session(store, each) for each in session_ids or ()]
        total = len(named) or store.stats().sessions
        # A bar would be drawn over the lines if they went to the terminal too.
        quiet = nullcontext(lambda amount: None)
        with quiet if sys.stdout.isatty() else output.progress("Exporting", total) as advance:
            for session in named or paging.all_sessions(store):
                sys.stdout.buffer.writelines(exporting.transcript_line(store, session.id))
                advance(1)
