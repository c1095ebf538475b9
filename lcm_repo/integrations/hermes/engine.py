"""The context engine that Hermes gives each agent a deep copy of."""

from collections.abc import Callable
from typing import Any

from agent.context_engine import ContextEngine

from lcm_repo import LCMEngine, Store, SummaryRequest
from lcm_repo.integrations.hermes import summaries, transcript
from lcm_repo.integrations.hermes.matching import Body

_LEAST_BUDGET = 4_000


class Engine(ContextEngine):  # type: ignore[misc]  # Hermes has no types
    """One agent's engine. `shared` gives the open database of the profile that is in use."""

    name = "lcm-repo"

    def __init__(self, shared: Callable[[], Store]) -> None:
        self._shared = shared
        self._store = shared().clone()
        self._session_id = ""
        self._runtime: dict[str, str] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Engine":
        return Engine(self._shared)

    def update_model(
        self,
        model: str,
        context_length: int,
        base_url: str = "",
        api_key: str = "",
        provider: str = "",
        api_mode: str = "",
    ) -> None:
        super().update_model(model, context_length)
        self._runtime = {
            "model": model,
            "base_url": base_url,
            "api_key": api_key,
            "provider": provider,
            "api_mode": api_mode,
        }

    def bind_session_state(self, session_db: object = None, session_id: str = "") -> None:
        """The only notice that Hermes gives of `/new`, `/resume` and `/branch`."""
        self._session_id = session_id

    def on_session_start(self, session_id: str, **details: Any) -> None:
        self._session_id = session_id
        if details.get("boundary_reason") == "compression" and details.get("old_session_id"):
            transcript.continue_as(self._store, details["old_session_id"], session_id)

    def on_session_end(self, session_id: str, messages: list[Body]) -> None:
        """It also comes in mid-conversation, and from agents that have long been idle."""
        transcript.record(self._store, session_id, messages, current=False)

    def update_from_response(self, usage: dict[str, Any]) -> None:
        self.last_prompt_tokens = usage.get("prompt_tokens") or 0
        self.last_completion_tokens = usage.get("completion_tokens") or 0
        self.last_total_tokens = usage.get("total_tokens") or 0

    def should_compress(self, prompt_tokens: int | None = None) -> bool:
        tokens = self.last_prompt_tokens if prompt_tokens is None else prompt_tokens
        return bool(0 < self.threshold_tokens <= tokens)

    def compress(
        self,
        messages: list[Body],
        current_tokens: int | None = None,
        focus_topic: str | None = None,
        memory_context: str = "",
    ) -> list[Body]:
        """Store the history, and only then replace its older part with summaries."""
        if not messages:
            return messages
        transcript.record(self._store, self._session_id, messages)
        notes = [
            f"Give most room to this topic: {focus_topic}" if focus_topic else "",
            f"Keep these notes in mind:\n{memory_context}" if memory_context else "",
        ]
        with self._engine(lambda request: self._summarize(request, notes)) as engine:
            held = engine.count_tokens(messages)
            overhead = max((current_tokens or 0) - held, 0)  # the system prompt and the tools
            # Hermes also asks below the threshold, for `/compress` and when a provider refuses.
            engine.max_tokens = max(min(self.threshold_tokens - overhead, held), _LEAST_BUDGET)
            engine.compact()
            context = engine.context()
            size = engine.count_tokens(context)
            if not engine.counters.summaries and size >= held:
                return messages
        self.compression_count += 1
        home = transcript.home_of(self._store, self._session_id)
        return summaries.wrap(self._store, home, context, (engine.max_tokens - size) // 2)

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        with LCMEngine(self._store) as engine:
            return [tool["function"] for tool in engine.tools("openai")]

    def handle_tool_call(self, name: str, args: dict[str, Any], **_: object) -> str:
        with self._engine() as engine:
            return engine.call_tool(name, args)

    def _engine(self, summarizer: Callable[[SummaryRequest], str] | None = None) -> LCMEngine:
        engine = LCMEngine(
            self._store,
            max_tokens=max(self.threshold_tokens, _LEAST_BUDGET),
            summarizer=summarizer,
            model=self._runtime.get("model") or None,
            provider=self._runtime.get("provider") or None,
        )
        engine.start_session(transcript.home_of(self._store, self._session_id))
        return engine

    def _summarize(self, request: SummaryRequest, notes: list[str]) -> str:
        """Ask the model that Hermes is set to compress with, which may be another provider's."""
        from agent.agent_runtime_helpers import strip_think_blocks
        from agent.auxiliary_client import call_llm
        from agent.redact import redact_sensitive_text

        prompt = "\n\n".join(filter(None, [*notes, request.prompt]))
        reply = call_llm(
            task="compression",
            main_runtime=self._runtime,
            messages=[{"role": "user", "content": redact_sensitive_text(prompt)}],
        )
        return str(strip_think_blocks(None, reply.choices[0].message.content or ""))
