import asyncio
import json
import threading

import pytest
from agents import Agent, Runner, RunState, SessionSettings, function_tool, set_tracing_disabled
from agents.memory import Session
from agents.testing import ScriptedModel, assistant_message, function_call

import lcm_repo
from lcm_repo.integrations.openai_agents import LCMSession
from tests.support import PATIENCE, user

set_tracing_disabled(True)


@function_tool
def look_up(code: str) -> str:
    return f"{code} leaves at noon"


@function_tool(needs_approval=True)
def refund(code: str) -> str:
    return f"{code} refunded"


def agent(*steps, tools=(look_up, refund)):
    return Agent(name="support", model=ScriptedModel([[step] for step in steps]), tools=[*tools])


def bodies(store, **options):
    return [message.body for message in store.messages.history("chat", **options)]


def test_a_conversation_goes_on_after_reopening(store, target):
    first = agent(
        function_call("look_up", {"code": "X1"}, call_id="c1"), assistant_message("Noon.")
    )
    second = agent(assistant_message("Welcome."))

    async def main():
        async with LCMSession("chat", target) as session:
            assert isinstance(session, Session)
            result = await Runner.run(first, "When is X1?", session=session)
        async with LCMSession("chat", target) as session:
            streamed = Runner.run_streamed(second, "Thanks.", session=session)
            async for _ in streamed.stream_events():
                pass
        return result.to_input_list()

    items = asyncio.run(main())
    assert second.model.calls[0].input == [*items, user("Thanks.")]
    assert json.dumps(bodies(store)[:4]) == json.dumps(items)
    assert len(bodies(store)) == 6
    assert [hit.message.role for hit in store.messages.search("leaves")] == ["tool"]


@pytest.mark.parametrize("settings", [SessionSettings(limit=1), {"limit": 1}])
def test_limits_give_the_newest_items_unchanged(store, settings):
    items = [user("a"), {"type": "yet_unknown", "z": None, "a": "\x00"}, user("c")]

    async def main():
        async with LCMSession("chat", store, session_settings=settings) as session:
            await session.add_items([])
            await session.add_items(items)
            return [await session.get_items(limit) for limit in (None, 2, 9, 0, -1)]

    assert asyncio.run(main()) == [items[2:], items[1:], items, [], []]


def test_popping_and_clearing_hide_and_never_destroy(store):
    async def main():
        async with LCMSession("chat", store) as session:
            await session.clear_session()
            assert await session.pop_item() is None
            await session.add_items([user("a"), user("b")])
            assert await session.pop_item() == user("b")
            assert await session.get_items() == [user("a")]
            await session.clear_session()
            assert await session.get_items() == []

    asyncio.run(main())
    assert bodies(store, include_rewound=True) == [user("a"), user("b")]


@pytest.mark.parametrize("max_tokens", [None, 1_000])
def test_a_run_paused_for_approval_resumes(store, max_tokens):
    bot = agent(function_call("refund", {"code": "X1"}, call_id="c1"), assistant_message("Done."))

    async def main():
        async with LCMSession("chat", store, max_tokens=max_tokens) as session:
            paused = await Runner.run(bot, "Refund X1.", session=session)
        state = await RunState.from_json(bot, paused.to_state().to_json())
        state.approve(*state.get_interruptions())
        async with LCMSession("chat", store, max_tokens=max_tokens) as session:
            return await Runner.run(bot, state, session=session)

    assert asyncio.run(main()).final_output == "Done."
    kinds = [body.get("type") for body in bodies(store)]
    assert kinds == [None, "function_call", "function_call_output", "message"]


def called(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "look_up", "arguments": "{}"}


def output(call_id):
    return {"type": "function_call_output", "call_id": call_id, "output": "noon"}


THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": []}
ASKED = {"type": "mcp_approval_request", "id": "m1", "name": "f", "arguments": "{}"}
APPROVED = {"type": "mcp_approval_response", "approval_request_id": "m1", "approve": True}
MANY = [f"c{n}" for n in range(40)]
LATE_RESULTS = {
    "a call": ([THOUGHT, called("a")], [output("a")]),
    "one of two": ([THOUGHT, called("a"), called("b"), output("b")], [output("a")]),
    "an id used before": ([called("a"), output("a"), called("a")], [output("a")]),
    "many": ([THOUGHT, *map(called, MANY)], [*map(output, MANY)]),
    "an approval": ([ASKED], [APPROVED]),
    "none": ([THOUGHT, called("a")], [user("Never mind.")]),
}


@pytest.mark.parametrize(("stored", "given"), LATE_RESULTS.values(), ids=LATE_RESULTS)
def test_a_budget_keeps_the_calls_that_the_input_answers(store, stored, given):
    async def sent(name, **options):
        async with LCMSession(name, store, **options) as session:
            await session.add_items([user("Go."), *stored])
            bot = agent(assistant_message("Done."))
            await Runner.run(bot, given, session=session)
            return sorted(map(json.dumps, bot.model.calls[0].input))

    assert asyncio.run(sent("budget", max_tokens=4_000)) == asyncio.run(sent("whole"))


def test_reading_creates_no_session(store):
    async def main():
        async with LCMSession("chat", store, max_tokens=500) as session:
            return await session.get_items()

    assert (asyncio.run(main()), store.sessions.get("chat")) == ([], None)


def test_a_budget_is_kept_and_the_model_recalls_what_was_summarised(store):
    prompts = ["My code is ZQ7741.", *(f"Question {n}. " + "Why so? " * 40 for n in range(20))]
    search = function_call("lcm_search", {"query": "ZQ7741"}, call_id="c1")

    async def summarize(request):
        return "They talked."

    async def main():
        async with LCMSession("chat", store, max_tokens=800, summarizer=summarize) as session:
            replies = [assistant_message("Noted.", item_id=f"m{n}") for n in range(len(prompts))]
            bot = agent(*replies, search, assistant_message("Found."), tools=session.tools())
            for prompt in [*prompts, "What was my code?"]:
                await Runner.run(bot, prompt, session=session)
            return [call.input for call in bot.model.calls]

    *plain, last = asyncio.run(main())
    with lcm_repo.LCMEngine(store) as engine:
        assert max(engine.count_tokens(sent[:-1]) for sent in plain) <= 800
    assert "They talked." in str(plain[-1])
    assert "ZQ7741" not in str(plain[-1])
    assert json.loads(last[-1]["output"])["hits"][0]["text"] == prompts[0]
    assert [body["content"] for body in bodies(store)[:42:2]] == prompts


def test_the_loop_runs_while_a_write_waits(store):
    locked, release = threading.Event(), threading.Event()

    def hold():
        with store.transaction():
            store.messages.append("chat", user("first"))
            locked.set()
            assert release.wait(PATIENCE)

    async def main():
        async with LCMSession("chat", store) as session:
            holder = asyncio.create_task(asyncio.to_thread(hold))
            await asyncio.to_thread(locked.wait, PATIENCE)
            adding = asyncio.create_task(session.add_items([user("second")]))
            for _ in range(20):
                await asyncio.sleep(0)
            assert not adding.done()
            release.set()
            await asyncio.gather(holder, adding)

    asyncio.run(main())
    assert bodies(store) == [user("first"), user("second")]


@pytest.mark.parametrize(
    "options",
    [
        {"max_tokens": 0},
        {"summarizer": str},
        {"max_tokens": 500, "session_settings": SessionSettings(limit=3)},
        {"max_tokens": 500, "session_settings": {"limit": 3}},
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, path):
    with pytest.raises(lcm_repo.InvalidInput, match="max_tokens"):
        LCMSession("chat", path, **options)
