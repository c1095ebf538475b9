import pytest

from lcm_repo import Conflict, DepthTotal, InvalidInput
from tests.support import contents, system, together, user


@pytest.fixture
def ids(store):
    """The ids, by `seq`, of a system message followed by "b" to "i"."""
    stored = store.messages.extend("s", [system("a"), *map(user, "bcdefghi")])
    return {message.seq: message.id for message in stored}


@pytest.fixture
def leaf(store, ids):
    def add(first, last):
        sources = [ids[seq] for seq in range(first, last + 1)]
        return store.summaries.add("s", f"leaf {first} to {last}", message_ids=sources)

    return add


def condense(store, *sources):
    return store.summaries.add("s", "condensed", summary_ids=[each.id for each in sources])


def test_a_dag_expands_to_the_originals_from_any_depth(store, leaf):
    one, two, three, four = leaf(2, 3), leaf(4, 5), leaf(6, 7), leaf(8, 8)
    middle = condense(store, two, one)
    top = condense(store, middle, three)
    assert (top.depth, top.first_seq, top.last_seq) == (2, 2, 7)
    assert store.summaries.get(top.id) == top
    assert store.summaries.roots("s") == [top, four]
    assert store.summaries.children(top.id) == [middle, three]
    assert store.summaries.in_session("s", depth=0) == [one, two, three, four]
    assert contents(store.summaries.expand(top.id)) == list("bcdefg")
    assert contents(store.summaries.expand(two.id)) == list("de")
    assert store.summaries.totals("s")[1:] == [
        DepthTotal(1, 1, middle.tokens),
        DepthTotal(2, 1, top.tokens),
    ]


def test_bad_sources_are_refused(store, ids, leaf):
    foreign = store.messages.append("other", user("x"))
    foreign_leaf = store.summaries.add("other", "x", message_ids=[foreign.id])
    one, two, three, apart = leaf(2, 2), leaf(3, 3), leaf(4, 4), leaf(6, 6)
    for sources, problem in [
        ({}, "at least one"),
        ({"message_ids": [ids[5]], "summary_ids": [one.id]}, "either"),
        ({"message_ids": [ids[7], ids[9]]}, "gap"),
        ({"message_ids": [ids[7], ids[7]]}, "more than once"),
        ({"message_ids": [foreign.id]}, "not in session"),
        ({"summary_ids": [foreign_leaf.id]}, "not in session"),
        ({"summary_ids": [one.id, three.id]}, "gap"),
        ({"summary_ids": [three.id, apart.id]}, "gap"),
    ]:
        with pytest.raises(InvalidInput, match=problem):
            store.summaries.add("s", "text", **sources)
    condense(store, one, two)
    with pytest.raises(Conflict, match="already covered"):
        leaf(4, 5)
    with pytest.raises(Conflict, match="already covered"):
        condense(store, two, three)
    assert len(store.summaries.in_session("s")) == 5


def test_racing_writers_cover_a_message_once(store, leaf):
    def attempt(index):
        try:
            return leaf(2, 3 + index)
        except Conflict:
            return None

    assert list(filter(None, together(5, attempt))) == store.summaries.roots("s")


def test_the_frontier_never_passes_an_uncovered_message(store, leaf):
    frontiers = []
    for first, last in [(6, 7), (2, 3), (4, 5)]:
        leaf(first, last)
        frontiers.append(store.lifecycle.frontier("s"))
    assert frontiers == [0, 3, 7]


def test_a_rewind_retires_what_covered_the_hidden_messages(store, ids, leaf):
    one, two = leaf(2, 3), leaf(4, 6)
    top = condense(store, one, two)
    store.messages.rewind("s", to_seq=5)
    assert store.summaries.get(top.id) is store.summaries.get(two.id) is None
    assert (store.summaries.roots("s"), store.lifecycle.frontier("s")) == ([one], 3)
    after = store.messages.append("s", user("new"))
    across = store.summaries.add("s", "across", message_ids=[ids[4], ids[5], after.id])
    assert contents(store.summaries.expand(across.id)) == ["d", "e", "new"]
    assert store.lifecycle.frontier("s") == after.seq


def test_a_fork_copies_the_summaries_that_lie_within_it(store, leaf):
    condense(store, condense(store, leaf(2, 3), leaf(4, 5)), leaf(6, 8))
    store.sessions.fork("s", at_seq=7, new_id="f")
    store.sessions.delete("s")
    [root] = store.summaries.roots("f")
    assert (root.depth, root.session_id, store.lifecycle.frontier("f")) == (1, "f", 5)
    assert contents(store.summaries.expand(root.id)) == list("bcde")


def test_search_and_any_text(store, ids):
    one = store.summaries.add("s", "Refund for mia_li_3668 \x00\ud800", message_ids=[ids[2]])
    two = store.summaries.add("s", "refund refund", message_ids=[ids[3]], metadata={"by": "m"})
    assert (one.text[-2:], two.metadata) == ("\x00\ud800", {"by": "m"})
    assert [hit.summary for hit in store.summaries.search("REFUND")] == [two, one]
    assert [hit.summary for hit in store.summaries.search("refund mia", mode="any")] == [one, two]
    assert store.summaries.search("refund", session_id="other") == []


def test_another_owner_reaches_none_of_it(store, ids, leaf):
    top = condense(store, leaf(2, 3))
    with store.clone(owner="other") as other:
        other.sessions.create("s")
        assert other.summaries.get(top.id) is None
        assert other.summaries.expand(top.id) == other.summaries.children(top.id) == []
        assert other.summaries.roots("s") == other.summaries.search("leaf") == []
        with pytest.raises(InvalidInput):
            other.summaries.add("s", "stolen", message_ids=[ids[4]])
