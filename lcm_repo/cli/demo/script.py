"""What the demonstration's agents say: each looks into the failed builds of one service."""

import json
from collections.abc import Iterator
from typing import Any

_SERVICES = ("billing", "search", "gateway", "mailer", "ledger", "uploads", "reports", "login")
_CAUSES = (
    "a flaky test timed out while waiting for the queue",
    "the lock file no longer matches the manifest",
    "a migration added a column with no default",
    "the runner ran out of disk while unpacking the cache",
    "the linter found an unused import",
)
_RARE_CAUSE = "the signing certificate expired overnight"
_RARE_EVERY = 101

QUERY = "certificate expired"


def conversation(agent: int, builds: int) -> Iterator[dict[str, Any]]:
    """A system prompt, then a question, a tool call, its result and an answer for each build."""
    service = _SERVICES[agent % len(_SERVICES)]
    yield {"role": "system", "content": f"You find out why builds of the {service} service fail."}
    for build in range(1000 + agent * builds, 1000 + (agent + 1) * builds):
        cause = _CAUSES[build % len(_CAUSES)] if build % _RARE_EVERY else _RARE_CAUSE
        function = {"name": "read_log", "arguments": json.dumps({"build": build})}
        call = {"id": f"call_{build}", "type": "function", "function": function}
        yield {"role": "user", "content": f"Why did build {build} fail?"}
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call["id"], "content": f"exit status 1: {cause}"}
        yield {"role": "assistant", "content": f"Build {build} of {service} failed: {cause}."}


RECALL_QUERY = "rollback plan"


def long_conversation(builds: int) -> Iterator[dict[str, Any]]:
    """One early remark, buried under routine failures."""
    prompt, *rest = conversation(0, builds)
    yield prompt
    yield {"role": "user", "content": "The rollback plan is in the green binder by the window."}
    for start in range(0, len(rest), 4):
        if _RARE_CAUSE not in rest[start + 3]["content"]:
            yield from rest[start : start + 4]
