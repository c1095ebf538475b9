"""A safe, fast store for LLM agents' messages, summaries and facts. Start with `open`."""

from lcm_repo.errors import (
    Conflict,
    Error,
    InvalidInput,
    NotFound,
    SchemaMismatch,
    StoreBusy,
    StoreClosed,
    StoreCorrupt,
    StoreFull,
    StoreUnavailable,
)
from lcm_repo.records import (
    Conversation,
    Debt,
    DepthTotal,
    Hit,
    Message,
    Page,
    SessionInfo,
    Stats,
    Summary,
    SummaryHit,
)
from lcm_repo.store import Store, open

__all__ = [
    "Conflict",
    "Conversation",
    "Debt",
    "DepthTotal",
    "Error",
    "Hit",
    "InvalidInput",
    "Message",
    "NotFound",
    "Page",
    "SchemaMismatch",
    "SessionInfo",
    "Stats",
    "Store",
    "StoreBusy",
    "StoreClosed",
    "StoreCorrupt",
    "StoreFull",
    "StoreUnavailable",
    "Summary",
    "SummaryHit",
    "open",
]
