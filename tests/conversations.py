"""One complete conversation in each shape: a library's help desk, with tools and a picture."""

import base64
import json
import random

PICTURE = base64.b64encode(random.Random(0).randbytes(600)).decode()
PICTURE_URL = f"data:image/png;base64,{PICTURE}"
SEALED = base64.b64encode(random.Random(1).randbytes(30)).decode()

RULES = "You run the library's help desk."
QUESTION = "Is this book on card LB-20417, and does the Zürich branch have it?"
LOANS = json.dumps({"card": "LB-20417", "loans": ["Middlemarch"]})
STOCK = "Two copies are on the shelf."
ANSWER = "You have Middlemarch, and the branch has two copies."
THOUGHT = "Check the card and the shelf together."


def say(role, content):
    return {"role": role, "content": content}


def chat_calls(*ids, content=None, arguments='{"card": "LB-20417"}'):
    function = {"name": "list_loans", "arguments": arguments}
    calls = [{"id": id_, "type": "function", "function": dict(function)} for id_ in ids]
    return {"role": "assistant", "content": content, "tool_calls": calls}


def chat_result(call_id, content=LOANS):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def reasoning(item_id="rs_1"):
    summary = [{"type": "summary_text", "text": THOUGHT}]
    return {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": SEALED}


def item_call(call_id, arguments='{"card": "LB-20417"}'):
    return {
        "type": "function_call",
        "call_id": call_id,
        "name": "list_loans",
        "arguments": arguments,
    }


def item_output(call_id, output=LOANS):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def item_message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def text_block(text):
    return {"type": "text", "text": text}


def tool_use(call_id, **arguments):
    return {"type": "tool_use", "id": call_id, "name": "list_loans", "input": arguments}


def tool_result(call_id, content=LOANS):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def langchain(kind, content, **fields):
    return {"type": kind, "data": {"content": content, "type": kind, "id": None, **fields}}


def langchain_call(call_id, **arguments):
    return {"name": "list_loans", "args": arguments, "id": call_id, "type": "tool_call"}


def pydantic(kind, *parts):
    return {"parts": list(parts), "kind": kind, "timestamp": "2025-03-01T09:00:00Z"}


def part(kind, content, **fields):
    return {"content": content, "part_kind": kind, **fields}


def call_part(call_id, args):
    return {
        "tool_name": "list_loans",
        "args": args,
        "tool_call_id": call_id,
        "part_kind": "tool-call",
    }


def return_part(call_id, content, kind="tool-return"):
    return part(kind, content, tool_name="list_loans", tool_call_id=call_id)


THINKING = {"type": "thinking", "thinking": THOUGHT, "signature": SEALED}
IMAGE_BLOCK = {
    "type": "image",
    "source": {"type": "base64", "media_type": "image/png", "data": PICTURE},
}
IMAGE_PART = {"type": "image_url", "image_url": {"url": PICTURE_URL}}
INPUT_IMAGE = {"type": "input_image", "image_url": PICTURE_URL}
BINARY = {"kind": "binary", "media_type": "image/png", "data": PICTURE}
SEARCH = {
    "type": "server_tool_use",
    "id": "srv_1",
    "name": "web_search",
    "input": {"query": "hours"},
}
FOUND = {
    "type": "web_search_tool_result",
    "tool_use_id": "srv_1",
    "content": [
        {
            "type": "web_search_result",
            "title": "Opening hours",
            "url": "https://example.org",
            "encrypted_content": SEALED,
        }
    ],
}

CONVERSATIONS = {
    "chat": [
        say("system", RULES),
        say("user", [text_block(QUESTION), IMAGE_PART]),
        chat_calls("call_1", "call_2") | {"reasoning_content": THOUGHT},
        chat_result("call_2", STOCK),
        chat_result("call_1"),
        say("assistant", ANSWER),
        say("user", "Renew it."),
        chat_calls("call_1", content="Renewing."),
        chat_result("call_1", ""),
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"id": "call_3", "type": "custom", "custom": {"name": "note", "input": "renewed"}}
            ],
        },
        chat_result("call_3", "noted"),
        say("user", "Who else borrowed it?"),
        {"role": "assistant", "content": None, "refusal": "I cannot share that."},
    ],
    "chat-legacy": [
        say("system", RULES),
        say("user", QUESTION),
        {
            "role": "assistant",
            "content": None,
            "function_call": {"name": "list_loans", "arguments": "{}"},
        },
        {"role": "function", "name": "list_loans", "content": LOANS},
        say("assistant", ANSWER),
    ],
    "responses": [
        say("developer", RULES),
        say("user", [{"type": "input_text", "text": QUESTION}, INPUT_IMAGE]),
        reasoning(),
        item_message("Looking."),
        item_call("call_1"),
        item_call("call_2"),
        item_output("call_1"),
        item_output("call_2", [{"type": "input_text", "text": STOCK}, INPUT_IMAGE]),
        reasoning("rs_2"),
        {"type": "web_search_call", "id": "ws_1", "action": {"type": "search", "query": "hours"}},
        item_message(ANSWER),
        say("user", "Renew it."),
        {"type": "computer_call", "call_id": "call_1", "action": {"type": "screenshot"}},
        {
            "type": "computer_call_output",
            "call_id": "call_1",
            "output": {"type": "computer_screenshot", "image_url": PICTURE_URL},
        },
        {
            "type": "local_shell_call",
            "id": "ls_1",
            "call_id": "call_3",
            "action": {"command": ["renew"]},
        },
        {"type": "local_shell_call_output", "id": "call_3", "output": "renewed"},
        {"type": "mcp_approval_request", "id": "ap_1", "name": "send_receipt", "arguments": "{}"},
        {"type": "mcp_approval_response", "approval_request_id": "ap_1", "approve": True},
        {"type": "image_generation_call", "id": "ig_1", "result": PICTURE},
        item_message("Renewed."),
    ],
    "anthropic": [
        say("user", [text_block(QUESTION), IMAGE_BLOCK]),
        say(
            "assistant",
            [
                THINKING,
                {"type": "redacted_thinking", "data": SEALED},
                text_block("Looking."),
                tool_use("toolu_1", card="LB-20417"),
                tool_use("toolu_2"),
            ],
        ),
        say(
            "user",
            [
                tool_result("toolu_1"),
                tool_result("toolu_2", [text_block(STOCK), IMAGE_BLOCK]),
                text_block("And when does it open?"),
            ],
        ),
        say("assistant", [SEARCH, FOUND, text_block(ANSWER)]),
        say(
            "user",
            [
                {
                    "type": "document",
                    "source": {
                        "type": "text",
                        "media_type": "text/plain",
                        "data": "Loans last a month.",
                    },
                }
            ],
        ),
        say("assistant", [tool_use("toolu_1")]),
        say("user", [tool_result("toolu_1", "renewed")]),
        say("assistant", "Renewed."),
    ],
    "langchain": [
        langchain("system", RULES),
        langchain("human", [text_block(QUESTION), IMAGE_PART]),
        langchain(
            "ai",
            "",
            tool_calls=[langchain_call("call_1", card="LB-20417"), langchain_call("call_2")],
        ),
        langchain("tool", LOANS, tool_call_id="call_1"),
        langchain("tool", STOCK, tool_call_id="call_2"),
        langchain("ai", ANSWER, tool_calls=[]),
        langchain("human", "Thanks."),
    ],
    "pydantic-ai": [
        pydantic("request", part("system-prompt", RULES), part("user-prompt", [QUESTION, BINARY])),
        pydantic(
            "response",
            part("thinking", THOUGHT, signature=SEALED),
            call_part("call_1", {"card": "LB-20417"}),
            call_part("call_2", '{"card": 7}'),
        ),
        pydantic(
            "request",
            return_part("call_1", json.loads(LOANS)),
            return_part("call_2", "No such card.", "retry-prompt"),
        ),
        pydantic("response", part("text", ANSWER)),
        pydantic("request", part("user-prompt", "Thanks.")),
    ],
}
