"""What both Hermes adapters take from their host: where to store, and its lenient JSON."""

import json
import os
from typing import Any


def default_target() -> str:
    """`LCM_REPO_DB`, or a file in the home of the Hermes profile that is in use."""
    if target := os.environ.get("LCM_REPO_DB"):
        return target
    from hermes_constants import get_hermes_home

    return str(get_hermes_home() / "lcm-repo.db")


def as_json(data: dict[str, Any]) -> dict[str, Any]:
    """Hermes expects a value that JSON cannot hold to be stored as its `str`."""
    plain: dict[str, Any] = json.loads(json.dumps(data, default=str))
    return plain
