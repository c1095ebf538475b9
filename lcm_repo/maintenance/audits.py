"""The checks that read every message: that it parses, and that the search index has it."""

from collections.abc import Iterator

from sqlalchemy import select

from lcm_repo.content.codec import decode
from lcm_repo.errors import StoreCorrupt
from lcm_repo.maintenance.invariants import VISIBLE
from lcm_repo.records import Finding
from lcm_repo.repositories.message_rows import IN_SESSION, LIVE
from lcm_repo.storage.backend import IndexUnusableError
from lcm_repo.storage.documents import BODY, STEP_MESSAGES
from lcm_repo.storage.schema import messages, sessions, summaries
from lcm_repo.storage.statements import MAX_INTEGER, Prepared, among, listed, number
from lcm_repo.storage.unit_of_work import Row, UnitOfWork
from lcm_repo.storage.upkeep import FIX, damage, index_damage

_PAGE = 500
_PAGE_CHARS = 8_000_000
# Writers leave up to a step unindexed. Much more means that indexing has stalled.
_LONG_BACKLOG = 8 * STEP_MESSAGES

_m, _s = messages.c, summaries.c
_SIZES = Prepared(
    select(_m.id, _m.size).where(_m.id > number("after")).order_by(_m.id).limit(_PAGE)
)
_MESSAGES = Prepared(select(_m.id, BODY, _m.metadata).where(among(_m.id, "ids")).order_by(_m.id))
_SUMMARIES = Prepared(
    select(_s.id, _s.text, _s.metadata).where(_s.id > number("after")).order_by(_s.id).limit(_PAGE)
)
_SESSIONS = Prepared(select(sessions.c.pk, sessions.c.owner).where(VISIBLE))
_IDS_THROUGH = Prepared(select(_m.id).where(IN_SESSION, LIVE, _m.id <= number("through")))


def _message_rows(work: UnitOfWork) -> Iterator[Row]:
    after = 0
    while sizes := work.rows(_SIZES, after=after):
        ids, room = [], _PAGE_CHARS
        for after, size in sizes:
            ids.append(after)
            if (room := room - size) <= 0:
                break
        yield from work.rows(_MESSAGES, ids=listed(ids))


def _summary_rows(work: UnitOfWork) -> Iterator[Row]:
    after = 0
    while rows := work.rows(_SUMMARIES, after=after):
        yield from rows
        after = rows[-1][0]


def _parses(stored: str, kind: type) -> bool:
    try:
        return isinstance(decode(stored), kind)
    except StoreCorrupt:
        return False


def check_parsing(work: UnitOfWork) -> list[Finding]:
    findings = []
    for name, rows, kind in (
        ("messages", _message_rows(work), dict),
        ("summaries", _summary_rows(work), str),
    ):
        if ids := [
            key
            for key, content, metadata in rows
            if not (_parses(content, kind) and _parses(metadata or "{}", dict))
        ]:
            findings.append(damage(f"{name} that no longer parse: {len(ids):,}, first id {ids[0]}"))
    return findings


def check_index(work: UnitOfWork) -> list[Finding]:
    """An index can be sound in itself and still lack messages that it claims to hold."""
    index = work.backend.index
    through, backlog = index.coverage(work)
    missing = 0
    for session_pk, owner in work.rows(_SESSIONS) if through else ():
        if expected := set(work.column(_IDS_THROUGH, session_pk=session_pk, through=through)):
            as_owner = UnitOfWork(work.backend, work.session, work.driver, owner, [])
            try:
                found = index.candidates(
                    as_owner, [], session_pk=session_pk, through=through, limit=MAX_INTEGER
                )
            except IndexUnusableError as error:
                return [index_damage(f"cannot be used ({error})")]
            missing += len(expected.difference(found))
    if missing:
        return [index_damage(f"lacks {missing:,} messages, which searches therefore miss")]
    if backlog > _LONG_BACKLOG and len(work.rows(_SIZES, after=through)) == _PAGE:
        detail = f"up to {backlog:,} messages are not indexed yet, so searches scan them"
        return [Finding("index-backlog", "warning", detail, FIX)]
    return []
