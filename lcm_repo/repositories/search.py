"""Searching messages, in steps short enough that writers are never kept waiting for long.

The index proposes ids, newest first; what it has not reached yet is scanned. Candidates are ranked
a band at a time, and each is checked against the query before it becomes a hit.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice, tee
from typing import NamedTuple, TypeVar

from sqlalchemy import ColumnElement, func, select

from lcm_repo.content import ranking
from lcm_repo.content.query import Entry, Query
from lcm_repo.records import Hit, Message
from lcm_repo.repositories import indexing, message_rows, session_rows
from lcm_repo.repositories.message_rows import ANYWHERE, LIVE
from lcm_repo.repositories.session_rows import OWNED
from lcm_repo.storage.backend import IndexUnusableError
from lcm_repo.storage.documents import BODY
from lcm_repo.storage.handle import Handle
from lcm_repo.storage.schema import messages, sessions
from lcm_repo.storage.statements import MAX_INTEGER, Prepared, among, listed, number
from lcm_repo.storage.unit_of_work import Row, UnitOfWork

T = TypeVar("T")

BAND = 1_000
_PAGE = 100
_RANKED_CHARS = 4_000
_MOST_ENTRIES = 32
# A backlog this short is quicker to scan than to commit to the index.
_SHORT_BACKLOG = 16

_c = messages.c


class Filters(NamedTuple):
    session_id: str | None
    roles: Sequence[str] | None
    since: int
    until: int


def _conditions(by_role: bool) -> list[ColumnElement[bool]]:
    found = [among(_c.id, "ids"), LIVE]
    found += [_c.created_at >= number("since"), _c.created_at < number("until")]
    return [*found, among(_c.role, "roles")] if by_role else found


@cache
def _whole(by_role: bool) -> Prepared:
    return Prepared(ANYWHERE.where(*_conditions(by_role)))


@cache
def _openings(by_role: bool) -> Prepared:
    # Only ids are taken from these rows, and `_whole` checks their owner.
    return Prepared(select(_c.id, func.substr(BODY, 1, _RANKED_CHARS)).where(*_conditions(by_role)))


@cache
def _unindexed(in_session: bool) -> Prepared:
    owned = select(sessions.c.pk).where(OWNED, sessions.c.pk == _c.session_pk).exists()
    return Prepared(
        select(_c.id)
        .where(_c.id > number("after"), _c.id <= number("through"))
        # Adding 0 keeps the planner on the short range of ids, not on the whole session.
        .where(_c.session_pk + 0 == number("session_pk") if in_session else owned)
        .order_by(_c.id.desc())
        .limit(BAND)
    )


def search(
    handle: Handle, query: Query, filters: Filters, *, ranked: bool, offset: int, limit: int
) -> list[Hit]:
    wanted = min(offset + limit, MAX_INTEGER)
    run = _Search(handle, query, filters)
    try:
        found = run.matches(ranked, wanted, indexed=True)
    except IndexUnusableError as error:
        indexing.warn_unusable(handle, error)
        found = run.matches(ranked, wanted, indexed=False)
    return [Hit(message, query.snippet(message.text)) for message in found[offset:]]


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


class _Search:
    def __init__(self, handle: Handle, query: Query, filters: Filters) -> None:
        self._handle = handle
        self._index = handle.backend.index
        self._query = query
        self._filters = filters
        self._by_role = filters.roles is not None
        self._bounds = {
            "since": filters.since,
            "until": filters.until,
            "roles": listed(filters.roles or ()),
        }
        self._session_pk: int | None = None
        self._indexed_through = 0
        self._backlog = 0

    def matches(self, ranked: bool, wanted: int, *, indexed: bool) -> list[Message]:
        handle = self._handle
        if not handle.read(self._survey):
            return []
        if not indexed:
            self._indexed_through, self._backlog = 0, MAX_INTEGER
        elif self._backlog > _SHORT_BACKLOG and self._may_index():
            indexing.catch_up(handle, patience=0.05)
            if not handle.read(self._survey):
                return []
        streams = self._streams()
        ids = self._by_relevance(streams) if ranked else _newest_first(streams)
        checked = self._check(ids, min(wanted, _PAGE))
        return [message for message, _ in islice(checked, wanted)]

    def _may_index(self) -> bool:
        return not self._handle.options.read_only and not self._handle.factory.in_transaction

    def _survey(self, work: UnitOfWork) -> bool:
        """Find the session and how far the index reaches. False if there is no such session."""
        self._indexed_through, self._backlog = self._index.coverage(work)
        if self._filters.session_id is None:
            return True
        head = session_rows.find(work, self._filters.session_id)
        self._session_pk = None if head is None else head.pk
        return head is not None

    def _streams(self) -> list[Iterator[int]]:
        """Candidate ids, newest first: one stream for each term if any term will do."""
        query = self._query
        scanned = self._check(self._unindexed_ids(), _PAGE)
        if query.mode == "substring":
            rest = (message.id for message, _ in self._check(self._indexed_ids([]), _PAGE))
            return [_stream(scanned, 0, rest)]
        if query.mode == "all":
            entries = [entry for term in query.terms for entry in term.entries()]
            return [_stream(scanned, 0, self._indexed_ids(entries))]
        return [
            _stream(copy, at, self._indexed_ids(query.terms[at].entries()))
            for at, copy in enumerate(tee(scanned, len(query.terms)))
        ]

    def _unindexed_ids(self) -> Iterator[int]:
        statement = _unindexed(self._session_pk is not None)
        bounds = {"after": self._indexed_through, "through": MAX_INTEGER}
        while self._backlog:
            ids = self._handle.read(
                lambda work: work.column(statement, session_pk=self._session_pk, **bounds)
            )
            yield from ids
            if len(ids) < BAND:
                return
            bounds["through"] = ids[-1] - 1

    def _indexed_ids(self, entries: Sequence[Entry]) -> Iterator[int]:
        # The longest entries tend to be the rarest, and a few of them narrow things enough.
        longest = sorted(set(entries), key=lambda entry: (-len(entry.word), entry))[:_MOST_ENTRIES]
        through = self._indexed_through

        def page(work: UnitOfWork) -> list[int]:
            if self._index.coverage(work).through < through:
                raise IndexUnusableError("it is being rebuilt")
            return self._index.candidates(
                work, longest, session_pk=self._session_pk, through=through, limit=BAND
            )

        while through:
            ids = self._handle.read(page)
            yield from ids
            through = ids[-1] - 1 if len(ids) == BAND else 0

    def _check(self, ids: Iterable[int], first_page: int) -> Iterator[tuple[Message, list[int]]]:
        """The messages that really match, in the order given, each with the terms that it has."""
        statement, size = _whole(self._by_role), first_page
        remaining = iter(ids)
        while page := list(islice(remaining, size)):
            rows = {row[0]: row for row in self._fetch(statement, page)}
            for message in message_rows.from_anywhere(rows[key] for key in page if key in rows):
                if self._filters.session_id in (None, message.session_id) and (
                    terms := self._query.terms_in(message.text)
                ):
                    yield message, terms
            size = _PAGE

    def _fetch(self, statement: Prepared, ids: Sequence[int]) -> list[Row]:
        return self._handle.read(lambda work: work.rows(statement, ids=listed(ids), **self._bounds))

    def _by_relevance(self, streams: Sequence[Iterator[int]]) -> Iterator[int]:
        """Rounds of the newest band of each stream: by the terms present, then by density."""
        seen: set[int] = set()
        while any(holders := [set(islice(stream, BAND)) for stream in streams]):
            among_ids = len(set().union(*holders))
            weights = [ranking.rarity(len(ids), among_ids) for ids in holders]
            presence = ranking.by_presence([ids - seen for ids in holders], weights)
            seen.update(presence)
            if len(streams) == 1:
                weights = [1.0] * len(self._query.terms)
            ordered = sorted(presence, key=lambda key: (presence[key], key), reverse=True)
            for band in _batches(ordered, BAND):
                yield from self._by_density(band, presence, weights)

    def _by_density(
        self, band: list[int], presence: dict[int, float], weights: list[float]
    ) -> list[int]:
        if len(band) == 1:
            return band
        openings: dict[int, str] = dict(self._fetch(_openings(self._by_role), band))
        density = ranking.by_density(openings, self._query.terms, weights)
        return sorted(density, key=lambda key: (presence[key], density[key], key), reverse=True)


def _stream(
    scanned: Iterable[tuple[Message, list[int]]], term: int, indexed: Iterable[int]
) -> Iterator[int]:
    yield from (message.id for message, terms in scanned if term in terms)
    yield from indexed


def _newest_first(streams: Sequence[Iterator[int]]) -> Iterator[int]:
    return (key for key, _ in groupby(heapq.merge(*streams, reverse=True)))
