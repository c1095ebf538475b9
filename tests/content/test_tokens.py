import pytest
from hypothesis import given
from hypothesis import strategies as st

from lcm_repo.content.tokens import estimate_text_tokens, estimate_tokens
from tests import conversations as c
from tests.content.strategies import seeded

# Each count is the larger of tiktoken's cl100k_base and o200k_base.
MEASURED = [
    ("Could you tell me whether the library opens on Sundays, and how long I may keep a book?", 20),
    ('{"card": "LB-20417", "loans": [{"id": 5521, "due": "2025-04-01"}], "fine": 1.5}', 40),
    ("3f2b8c1e-9a47-4d06-b5e2-7c90d1a6f384 call_Zx81KqP0vTn4LmB7", 46),
    ("1 22 3 14 5 96 7 8 19 0 3.14 2025", 26),
    ("def total(rows):\n    return sum(row[2] for row in rows if row)\n", 18),
    ("请问图书馆星期天开门吗？我可以借多久？", 22),
    ("図書館は日曜日に開いていますか。", 19),
    ("도서관은 일요일에 문을 여나요?", 15),
    ("Библиотека открыта по воскресеньям?", 20),
    ("📚🦉🧾🎉👩\u200d🏫", 20),
]


@pytest.mark.parametrize(("text", "real"), MEASURED, ids=range(len(MEASURED)))
def test_the_estimate_errs_high_but_not_wildly(text, real):
    assert real <= estimate_text_tokens(text) <= 2.2 * real


@seeded
@given(st.text(), st.text())
def test_the_estimate_never_falls_as_text_grows(text, more):
    assert estimate_text_tokens(text) <= estimate_text_tokens(text + more)


@pytest.mark.parametrize(
    "with_image",
    [
        lambda data: c.say("user", [{"type": "image_url", "image_url": {"url": data}}]),
        lambda data: c.item_output("a", [c.INPUT_IMAGE | {"image_url": data}]),
        lambda data: c.say(
            "user", [c.tool_result("a", [{"type": "image", "source": {"data": data}}])]
        ),
        lambda data: c.pydantic("request", c.return_part("a", c.BINARY | {"data": data})),
        lambda data: {"attachment": data},
    ],
)
def test_an_image_costs_the_same_at_any_size(with_image):
    small, large = (estimate_tokens(with_image(c.PICTURE_URL + c.PICTURE * n)) for n in (0, 500))
    assert 1_000 < small == large < 2_000


def test_base64_sent_as_text_is_charged_as_text():
    assert estimate_tokens(c.chat_result("a", c.PICTURE)) > len(c.PICTURE) / 2
