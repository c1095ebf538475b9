"""What providers refuse, written apart from lcm_repo so that it can judge it."""

import json

CLIENT_CALLS = {
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
}
HOSTED_CALLS = {
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
}


def assert_acceptable(bodies):
    """Fail on a stray call or result, stranded reasoning, an empty message or broken arguments."""
    waiting = []
    answering = False
    for index, body in enumerate(bodies):
        where = f"body {index}: {body!r:.300}"
        calls, results, says_more = _read(body, where)
        for result in results:
            assert result in waiting, f"a result without its call at {where}"
            waiting.remove(result)
        if says_more or not results:
            same_step = (
                _is_model_item(body) and not answering and all(k == "item" for k, _ in waiting)
            )
            assert same_step or not waiting, f"{waiting} not answered before {where}"
        answering = bool(results)
        waiting += calls
        if body.get("type") == "reasoning":
            following = bodies[index + 1 : index + 2]
            assert any(map(_is_model_item, following)), f"reasoning leads nowhere at {where}"
    assert not waiting, f"{waiting} never answered"
    _assert_server_tools_pair(bodies)


def _is_model_item(body):
    kinds = {"reasoning", "mcp_approval_request", *CLIENT_CALLS, *HOSTED_CALLS}
    return body.get("type") in kinds or (
        body.get("role") == "assistant" and "tool_calls" not in body
    )


def _read(body, where):
    """The body's calls, its results, and whether anything else comes with the results."""
    kind = body.get("type", "")
    if "parts" in body:
        return _read_pydantic(body["parts"], where)
    if "role" in body:
        return _read_message(body, where)
    if "data" in body:
        data = body["data"]
        calls = data.get("tool_calls", []) + data.get("invalid_tool_calls", [])
        assert kind == "tool" or data["content"] or calls, f"empty {where}"
        results = [("langchain", data["tool_call_id"])] if kind == "tool" else []
        return [("langchain", call["id"]) for call in calls], results, False
    if "arguments" in body:
        _assert_object(body["arguments"], where)
    if kind in CLIENT_CALLS or kind == "mcp_approval_request":
        return [("item", body.get("call_id") or body["id"])], [], False
    if kind.endswith("_call_output") or kind == "mcp_approval_response":
        call_id = body.get("call_id") or body.get("approval_request_id") or body["id"]
        return [], [("item", call_id)], False
    return [], [], False


def _read_pydantic(parts, where):
    assert any(part["part_kind"] != "thinking" for part in parts), f"empty {where}"
    calls = [part for part in parts if part["part_kind"] == "tool-call"]
    for call in calls:
        _assert_object(call["args"], where)
    results = [
        p for p in parts if p["part_kind"] in ("tool-return", "retry-prompt") and p.get("tool_name")
    ]
    return (
        [("pydantic", call["tool_call_id"]) for call in calls],
        [("pydantic", result["tool_call_id"]) for result in results],
        len(results) < len(parts),
    )


def _read_message(body, where):
    if body["role"] == "tool":
        return [], [("chat", body["tool_call_id"])], False
    if body["role"] == "function":
        return [], [("function", body["name"])], False
    assert body.get("tool_calls") != [], f"an empty list of calls at {where}"
    calls = []
    for call in body.get("tool_calls") or []:
        calls.append(("chat", call["id"]))
        if "function" in call:
            _assert_object(call["function"]["arguments"], where)
    if body.get("function_call"):
        calls.append(("function", body["function_call"]["name"]))
    blocks = _blocks(body)
    spoken = [block for block in blocks if "thinking" not in block["type"]]
    assert calls or body.get("refusal") or (spoken if blocks else body.get("content")), (
        f"empty {where}"
    )
    results = [("block", b["tool_use_id"]) for b in blocks if b["type"] == "tool_result"]
    for position, block in enumerate(blocks):
        assert block.get("text") != "", f"an empty text block at {where}"
        if block["type"] == "tool_result":
            assert position < len(results), f"a result after other content at {where}"
        elif block["type"] == "tool_use":
            assert isinstance(block["input"], dict), f"input is no object at {where}"
            calls.append(("block", block["id"]))
    return calls, results, len(results) < len(blocks)


def _blocks(body):
    return body["content"] if isinstance(body.get("content"), list) else []


def _assert_object(arguments, where):
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        value = None
    assert isinstance(value, dict), f"arguments are no JSON object at {where}"


def _assert_server_tools_pair(bodies):
    running = []
    for block in (block for body in bodies if "role" in body for block in _blocks(body)):
        if block["type"] in ("server_tool_use", "mcp_tool_use"):
            running.append(block["id"])
        elif block["type"].endswith("_tool_result"):
            assert block["tool_use_id"] in running, f"a server result without its call: {block}"
            running.remove(block["tool_use_id"])
    assert not running, f"server calls {running} never answered"
