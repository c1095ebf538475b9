from datetime import UTC, datetime

import pytest

from tests.support import assistant, user

HOSTILE = "[red]x[/] [/oops] :smile: \x1b[2J \x1b]0;t\x07 \x9b1m \u202e \u2066 \r\x08"


@pytest.mark.parametrize(
    "command", [["sessions"], ["show", HOSTILE], ["search", "needle"], ["show", HOSTILE + "?"]]
)
def test_stored_text_is_neither_markup_nor_escapes(cli, store, command):
    store.sessions.create(HOSTILE, title=HOSTILE + "\n\ud800", model=HOSTILE)
    store.messages.append(HOSTILE, {"role": "[/role]", "content": f"needle {HOSTILE} \0\ud800"})
    outcome = cli(*command)
    printed = outcome.out + outcome.err
    assert r"[red]x[/] [/oops] :smile: \x1b[2J" in printed
    assert printed.replace("\n", "").isprintable()


def test_sessions_pages_and_filters(cli, store):
    for name in "abc":
        store.sessions.create(name, source="web" if name == "a" else None)
    store.sessions.create("old")
    store.sessions.update("old", archived=True)

    def ids(*options):
        return [each["id"] for each in cli("sessions", "--json", *options).json["sessions"]]

    cursor = cli("sessions", "--json", "--limit", 2).json["next_cursor"]
    assert (ids("--limit", 2), ids("--cursor", cursor)) == (["c", "b"], ["a"])
    assert (ids("--source", "web"), sorted(ids("--archived"))) == (["a"], ["a", "b", "c", "old"])
    assert cursor in cli("sessions", "--limit", 2).err


def test_the_json_of_a_session_and_a_message_is_fixed(cli, store):
    moment = datetime(2025, 1, 31, 9, 30, tzinfo=UTC)
    message = store.messages.append("chat", user("hi"), key="k", created_at=moment)
    shown = cli("show", "chat", "--json").json
    assert shown["messages"] == [
        {
            "id": message.id,
            "session_id": "chat",
            "seq": 1,
            "role": "user",
            "body": user("hi"),
            "text": "hi",
            "tokens": message.tokens,
            "key": "k",
            "pinned": False,
            "rewound": False,
            "metadata": {},
            "created_at": "2025-01-31T09:30:00.000000+00:00",
        }
    ]
    assert " ".join(shown["session"]) == (
        "id title model source parent_id parent_kind metadata message_count tokens usage "
        "revision archived created_at updated_at ended_at"
    )


def test_show_shortens_a_long_message_unless_asked(cli, store):
    store.messages.extend("chat", [user("x" * 2_000 + "END"), assistant("last")])
    assert "x [3 more characters; see --full]" in cli("show", "chat").out
    assert "xEND\n" in cli("show", "chat", "--full").out
    assert [
        each["seq"] for each in cli("show", "chat", "--tail", 1, "--json").json["messages"]
    ] == [2]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["JFK"], [3, 2, 1]),
        (["JFK SEA"], [1]),
        (["SEA LAX", "--mode", "any"], [3, 1]),
        (["FK to", "--mode", "substring"], [3, 1]),
        (["JFK", "--session", "b"], [3]),
        (["JFK", "--role", "assistant"], [2]),
        (["JFK", "--since", "2025-01-02T00:00Z", "--until", "2025-01-03T00:00Z"], [2]),
        (["JFK", "--limit", 1, "--offset", 1], [2]),
        (['"(*'], []),
    ],
)
def test_search_options(cli, store, arguments, expected):
    said = [("a", user("JFK to SEA")), ("a", assistant("JFK it is")), ("b", user("JFK to LAX"))]
    for day, (session_id, body) in enumerate(said, 1):
        store.messages.append(session_id, body, created_at=datetime(2025, 1, day, tzinfo=UTC))
    found = cli("search", *arguments, "--order", "newest", "--json").json
    assert [int(hit["message"]["created_at"][8:10]) for hit in found["hits"]] == expected
    assert found["next_offset"] == (2 if "--offset" in arguments else None)


def test_matches_are_highlighted_on_a_terminal(cli, store, monkeypatch):
    store.messages.append("chat", user("Book Café Noir"))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "Book \x1b[1;7mCafé\x1b[0m Noir" in cli("search", "cafe").out
