from fastapi.testclient import TestClient

from tests.test_docs import BLOCK, ROOT


def test_the_chat_service_runs_unchanged(store, target, monkeypatch):
    page = (ROOT / "docs" / "async.md").read_text()
    (block,) = [code for _, code in BLOCK.findall(page) if "FastAPI(" in code]
    monkeypatch.setenv("LCM_REPO_DB", target)
    service = {"__name__": "service"}
    exec(block, service)

    with TestClient(service["app"]) as client:

        def say(who, text, key):
            headers = {"X-User": who, "Idempotency-Key": key}
            return client.post("/chats/trip", json={"text": text}, headers=headers)

        for turn in range(20):
            assert say("ann", "word " * 500, str(turn)).status_code == 200
        assert say("bob", "Hi", "0").json() == say("bob", "Hi", "0").json()
        assert say("bob", "Something else", "0").status_code == 409
        assert say("b" * 600, "Hi", "0").status_code == 422

    with store.clone(owner="ann") as ann, store.clone(owner="bob") as bob:
        assert ann.sessions.get("trip").message_count == 40
        assert ann.summaries.roots("trip")
        assert bob.sessions.get("trip").message_count == 2
