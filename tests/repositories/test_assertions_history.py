"""Assertions through rewinds, forks and deletions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lcm_repo
from lcm_repo import Claim, NotFound, Relation
from tests.support import together, user


def claim_for(message):
    return Claim("user", "said", message.text, message.text)


def extract(store, **options):
    for message in store.assertions.pending(**options).items:
        store.assertions.publish(message.id, [claim_for(message)])


def found(store, **filters):
    return sorted(each.value for each in store.assertions.find(**filters).items)


def test_a_rewind_deletes_claims_and_undoes_their_relations(store):
    first, second = store.messages.extend("chat", [user("Paris"), user("Berlin")])
    [paris] = store.assertions.publish(first.id, [claim_for(first)])
    moved = Relation(claim_for(second), "supersedes", paris, "Berlin")
    [berlin] = store.assertions.publish(second.id, [moved.source], [moved])
    store.messages.pop("chat")
    assert store.assertions.get(berlin.id) is None
    assert [each.status for each in store.assertions.state("user")] == ["current"]
    assert store.assertions.pending().items == []
    with pytest.raises(NotFound, match="rewound"):
        store.assertions.publish(second.id, [])


def test_a_message_and_its_copy_are_extracted_once(store):
    original = store.messages.append("chat", user("Paris"))
    store.sessions.fork("chat", new_id="fork")
    [copy] = store.assertions.pending(session_id="fork").items
    assert store.assertions.pending().items == [original]
    stored = store.assertions.publish(copy.id, [claim_for(copy)])
    assert store.assertions.publish(original.id, [claim_for(original)]) == stored
    assert store.assertions.find(message_id=copy.id).items == stored
    assert store.assertions.invalidate(copy.id)
    assert store.assertions.pending().items == [original]


def test_a_copy_inherits_ids_and_relations(store):
    first, second = store.messages.extend("chat", [user("Paris"), user("Berlin")])
    [paris] = store.assertions.publish(first.id, [claim_for(first)])
    store.assertions.publish(
        second.id, [claim_for(second)], [Relation(claim_for(second), "supersedes", paris, "Berlin")]
    )
    store.sessions.fork("chat", new_id="fork")
    store.sessions.delete("chat")
    inherited = store.assertions.state("user")[1]
    assert (inherited.assertion.id, inherited.status) == (paris.id, "superseded")
    assert store.messages.get(inherited.assertion.message_id).session_id == "fork"


def test_each_branch_has_its_own_state(store):
    store.messages.append("chat", user("Paris"))
    extract(store)
    [paris] = store.assertions.find().items
    store.sessions.fork("chat", new_id="fork")
    moved = store.messages.append("fork", user("Berlin"))
    store.assertions.publish(
        moved.id, [claim_for(moved)], [Relation(claim_for(moved), "supersedes", paris, "Berlin")]
    )

    def statuses(session_id):
        return [each.status for each in store.assertions.state("user", session_id=session_id)]

    assert statuses("chat") == ["current"]
    assert statuses("fork") == statuses(None) == ["current", "superseded"]


def test_racing_forks_publishes_and_a_deletion_leave_one_claim(store):
    store.messages.append("chat", user("Paris"))
    for index in range(4):
        store.sessions.fork("chat", new_id=f"fork-{index}")

    def work(index):
        if index == 4:
            store.sessions.delete("chat")
        else:
            store.sessions.fork(f"fork-{index}", new_id=f"deeper-{index}")
            extract(store, session_id=f"deeper-{index}")
            store.sessions.delete(f"fork-{index}")

    together(5, work)
    assert found(store) == found(store, session_id="deeper-3") == ["Paris"]


STEPS = st.tuples(
    st.sampled_from(["append", "append", "fork", "fork", "pop", "delete", "extract"]),
    st.integers(0, 5),
)


@settings(max_examples=30)
@given(st.lists(STEPS, min_size=8, max_size=25))
def test_an_utterance_has_one_claim_for_as_long_as_any_session_holds_it(steps):
    histories, extracted = {}, set()
    with lcm_repo.open(":memory:") as store:
        for number, (step, pick) in enumerate(steps):
            new = f"n{number}"
            name = sorted(histories)[pick % len(histories)] if histories else new
            if step == "append" or not histories:
                histories.setdefault(name, []).append(store.messages.append(name, user(new)).text)
            elif step == "fork":
                histories[store.sessions.fork(name, new_id=new).id] = list(histories[name])
            elif step == "pop":
                store.messages.pop(name)
                del histories[name][-1:]
            elif step == "delete":
                store.sessions.delete(name)
                del histories[name]
            else:
                extract(store, session_id=name)
                extracted.update(histories[name])
            live = {text for history in histories.values() for text in history}
            assert found(store) == sorted(live & extracted)
            pending = store.assertions.pending().items
            assert sorted(message.text for message in pending) == sorted(live - extracted)
        for name, history in histories.items():
            assert found(store, session_id=name) == sorted(extracted.intersection(history))
