import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lcm_repo.engine.cache import AgentCache
from lcm_repo.errors import Conflict, InvalidInput, NotFound, StoreClosed

WAIT = 20


class Agent:
    def __init__(self):
        self.closes = 0

    def close(self):
        self.closes += 1


def fail(*_):
    raise OSError("broken")


def test_the_least_recently_used_is_evicted_then_closed():
    seen = []
    cache = AgentCache(2, on_evict=lambda key, agent: seen.append((key, agent.closes)))
    a, b = cache.get_or_create("a", Agent), cache.get_or_create("b", Agent)
    assert cache.get("a") is a
    assert "b" in cache
    cache.put("c", Agent())
    assert (seen, a.closes, b.closes, len(cache), cache.get("b")) == ([("b", 0)], 0, 1, 2, None)


@pytest.mark.parametrize(
    "drop",
    [
        lambda cache: cache.put("a", Agent()),
        lambda cache: cache.put("b", Agent()),
        lambda cache: cache.remove("a"),
        AgentCache.clear,
        AgentCache.close,
    ],
)
def test_a_borrowed_agent_closes_once_on_its_last_return(drop):
    with AgentCache(1) as cache, cache.checkout("a", Agent) as agent:
        with cache.checkout("a"):
            drop(cache)
        assert agent.closes == 0
    assert agent.closes == 1


def test_one_object_is_closed_once_however_often_it_was_put():
    cache, agent = AgentCache(), Agent()
    for key in "aab":
        cache.put(key, agent)
    assert cache.remove("a")
    assert not cache.remove("a")
    with cache.checkout("b"):
        cache.clear()
        cache.put("c", agent)
    assert agent.closes == 0
    cache.close()
    cache.close()
    assert agent.closes == 1


def test_teardown_failures_are_logged_on_eviction_and_raised_on_request(caplog):
    cache = AgentCache(3, on_evict=fail)
    agents = [cache.get_or_create(key, Agent) for key in "abcd"]
    assert "broken" in caplog.text
    with pytest.raises(OSError, match="broken"):
        cache.remove("b")
    with pytest.raises(ExceptionGroup) as group:
        cache.clear()
    assert len(group.value.exceptions) == 2
    assert [agent.closes for agent in agents] == [1] * 4


def test_callbacks_run_outside_the_lock():
    sizes = []
    with ThreadPoolExecutor(1) as pool:

        def probe(*_):
            sizes.append(pool.submit(len, cache).result(WAIT))
            return Agent()

        cache = AgentCache(on_evict=probe)
        cache.get_or_create("a", probe)
        cache.close()
    assert sizes == [0, 0]


def test_threads_build_a_missing_key_once_and_retry_after_a_failure():
    cache, barrier, attempts = AgentCache(), threading.Barrier(8), []

    def factory():
        attempts.append(None)
        return fail() if len(attempts) == 1 else Agent()

    def ask():
        barrier.wait(WAIT)
        return cache.get_or_create("a", factory)

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(ask) for _ in range(8)]
    assert [f.result() for f in futures if not f.exception()] == [cache.get("a")] * 7
    assert len(attempts) == 2


def test_a_second_thread_waits_for_the_build_under_way():
    cache, asking, others = AgentCache(), threading.Event(), []

    class Key:
        def __hash__(self):  # runs under the cache's lock, so the build cannot end before it
            if threading.current_thread() is not builder:
                asking.set()
            return 1

    def factory():
        others.append(pool.submit(cache.get_or_create, key, fail))
        assert asking.wait(WAIT)
        return Agent()

    key, builder = Key(), threading.current_thread()
    with ThreadPoolExecutor(1) as pool:
        assert cache.get_or_create(key, factory) is others[0].result(WAIT)


def test_a_build_that_is_overtaken_is_closed():
    cache, winner, built, late = AgentCache(), Agent(), Agent(), Agent()
    assert cache.get_or_create("a", lambda: cache.put("a", winner) or built) is winner
    with pytest.raises(StoreClosed):
        cache.get_or_create("b", lambda: cache.close() or late)
    assert (winner.closes, built.closes, late.closes) == (1, 1, 1)


def test_under_churn_no_borrowed_agent_is_closed_and_none_leaks():
    cache, made = AgentCache(3), []

    def factory():
        made.append(agent := Agent())
        return agent

    def request(number):
        with cache.checkout(number * number % 17, factory) as agent:
            cache.remove(number % 17)
            return agent.closes

    with cache, ThreadPoolExecutor(8) as pool:
        assert set(pool.map(request, range(2_000))) == {0}
    assert {agent.closes for agent in made} == {1}


def test_misuse_is_refused():
    with pytest.raises(InvalidInput, match="max_size"):
        AgentCache(0)
    cache = AgentCache()
    with pytest.raises(InvalidInput, match="close"):
        cache.get_or_create("a", object)
    with pytest.raises(NotFound), cache.checkout("a"):
        pass
    with pytest.raises(Conflict):
        cache.get_or_create("a", lambda: cache.get_or_create("a", Agent))
    cache.close()
    with pytest.raises(StoreClosed):
        cache.put("a", Agent())


def test_an_async_on_evict_is_refused_since_it_would_never_run():
    async def on_evict(key, agent):
        pass

    with pytest.raises(InvalidInput, match="plain function"):
        AgentCache(on_evict=on_evict)
