import pytest

from lcm_repo import Conflict, NotFound
from tests.support import contents, system, user


def summarised(store, session_id, text):
    """Append a message for each letter, and cover them with one leaf."""
    stored = store.messages.extend(session_id, map(user, text))
    return store.summaries.add(session_id, text, message_ids=[each.id for each in stored])


def condense_roots(store, session_id):
    roots = store.summaries.roots(session_id)
    return store.summaries.add(session_id, "all", summary_ids=[root.id for root in roots])


def said(store, session_id):
    roots = store.summaries.roots(session_id)
    return ["".join(contents(store.summaries.expand(root.id))) for root in roots]


def test_a_conversation_remembers_its_whole_chain(store):
    store.lifecycle.bind("c", "one")
    summarised(store, "one", "ab")
    store.lifecycle.bind("c", "two")
    assert store.sessions.get("one").ended_at is not None
    assert store.lifecycle.finalize("c").current_session_id is None
    resumed = store.lifecycle.bind("c", "one")
    assert (resumed.session_ids, resumed.current_session_id) == (["one", "two"], "one")
    assert resumed.frontier == 2
    assert store.lifecycle.bind("c", "one") == store.lifecycle.for_session("two") == resumed
    with pytest.raises(Conflict, match="belongs to conversation 'c'"):
        store.lifecycle.bind("other", "two")
    assert store.lifecycle.get("other") is None


def test_carried_summaries_expand_and_condense_with_the_new_sessions(store):
    store.lifecycle.bind("c", "one")
    first = summarised(store, "one", "ab")
    assert store.lifecycle.rollover("c", "two") == store.lifecycle.rollover("c", "two")
    assert store.summaries.roots("two") == [first]
    assert store.sessions.get("two").parent_kind == "continuation"
    store.messages.append("two", system("rules"))
    summarised(store, "two", "cd")
    top = condense_roots(store, "two")
    assert (top.first_seq, top.last_seq) == (0, 3)
    third = store.lifecycle.rollover("c").current_session_id
    assert (said(store, third), said(store, "one")) == (["abcd"], ["ab"])


def test_a_fork_of_a_continuation_keeps_what_was_carried(store):
    store.lifecycle.bind("c", "one")
    summarised(store, "one", "ab")
    store.lifecycle.rollover("c", "two")
    summarised(store, "two", "cd")
    condense_roots(store, "two")
    summarised(store, "two", "ef")
    store.sessions.fork("two", new_id="fork")
    store.sessions.delete("two")
    assert said(store, "fork") == ["abcd", "ef"]


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda store: store.messages.rewind("two", to_seq=3), ["ab", "cd", "gh"]),
        (lambda store: store.sessions.delete("two"), ["ab", "gh"]),
        (lambda store: store.sessions.delete("one"), ["cd", "ef", "gh"]),
    ],
    ids=["rewind", "delete the middle", "delete the first"],
)
def test_changing_an_earlier_session_retires_only_what_covered_it(store, change, left):
    store.lifecycle.bind("c", "one")
    summarised(store, "one", "ab")
    store.lifecycle.rollover("c", "two")
    summarised(store, "two", "cd")
    summarised(store, "two", "ef")
    condense_roots(store, "two")
    store.lifecycle.rollover("c", "three")
    summarised(store, "three", "gh")
    condense_roots(store, "three")
    change(store)
    assert (said(store, "three"), store.lifecycle.frontier("three")) == (left, 2)


def test_a_refused_rollover_changes_nothing(store):
    before = store.lifecycle.bind("c", "one")
    store.messages.append("busy", user("a"))
    with pytest.raises(Conflict, match="already in use"):
        store.lifecycle.rollover("c", "busy")
    assert store.lifecycle.get("c") == before


def test_reset_carries_nothing_destroys_nothing_and_clears_debts(store):
    store.lifecycle.bind("c", "one")
    summarised(store, "one", "ab")
    store.lifecycle.record_debt("c", "backlog", 5)
    fresh = store.lifecycle.reset("c", "two")
    assert (fresh.debts, fresh.frontier, fresh.reset_at is not None) == ([], 0, True)
    assert (said(store, "two"), said(store, "one")) == ([], ["ab"])


def test_debts_are_replaced_listed_and_cleared(store):
    for name in "ab":
        store.lifecycle.bind(name, name)
    for debt in [("a", "backlog", 1), ("a", "backlog", 5), ("a", "facts", 2), ("b", "backlog", 9)]:
        store.lifecycle.record_debt(*debt)
    store.lifecycle.rollover("a")
    assert [(debt.conversation_id, debt.amount) for debt in store.lifecycle.debts()] == [
        ("b", 9),
        ("a", 5),
        ("a", 2),
    ]
    assert [debt.kind for debt in store.lifecycle.clear_debt("a", "backlog").debts] == ["facts"]
    assert store.lifecycle.clear_debt("a").debts == []
    with store.clone(owner="other") as other:
        assert (other.lifecycle.debts(), other.lifecycle.get("b")) == ([], None)
        with pytest.raises(NotFound):
            other.lifecycle.clear_debt("b")


def test_a_reset_is_not_mistaken_for_a_repeated_rollover(store):
    store.lifecycle.bind("c", "one")
    summarised(store, "one", "ab")
    store.lifecycle.rollover("c", "two")
    with pytest.raises(Conflict, match="in use"):
        store.lifecycle.reset("c", "two")
    assert store.lifecycle.reset("c", "three") == store.lifecycle.reset("c", "three")


def test_a_reset_holds_when_its_session_is_deleted(store):
    store.lifecycle.bind("c", "one")
    summarised(store, "one", "ab")
    store.lifecycle.reset("c", "two")
    store.sessions.delete("two")
    store.lifecycle.rollover("c", "three")
    assert said(store, "three") == []


def test_a_session_cannot_continue_in_its_own_parent(store):
    store.sessions.create("parent")
    store.sessions.create("child", parent_id="parent", parent_kind="subagent")
    store.lifecycle.bind("c", "child")
    with pytest.raises(Conflict, match="in use"):
        store.lifecycle.rollover("c", "parent")
