import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lcm_repo import InvalidInput
from lcm_repo.content.codec import decode, encode, same_json

TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from('\x00\ud800\udc00\\"u'))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)


@given(VALUES)
def test_any_value_round_trips_through_text_that_any_database_holds(value):
    stored = encode(value, "value")
    assert b"\x00" not in stored.encode("utf-8")
    assert json.dumps(decode(stored)) == json.dumps(value)


@given(st.dictionaries(st.text(), VALUES))
def test_key_order_alone_makes_no_difference(value):
    stored = encode(value, "value")
    assert same_json(stored, encode(dict(reversed(value.items())), "value"))
    assert not same_json(stored, encode({"wrapped": value}, "value"))


def test_a_value_that_contains_itself_is_refused():
    value = []
    value.append(value)
    with pytest.raises(InvalidInput, match="contains itself"):
        encode(value, "value")
