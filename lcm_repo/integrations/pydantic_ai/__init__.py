"""A `ConversationStore` for Pydantic AI."""

from lcm_repo.integrations.pydantic_ai.store import LCMConversationStore

__all__ = ["LCMConversationStore"]
