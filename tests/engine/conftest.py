from contextlib import ExitStack

import pytest

import lcm_repo


@pytest.fixture
def make(target):
    """Make engines on the session "s", with any of `open`'s options. They close with the test."""
    with ExitStack() as stack:

        def make(max_tokens=1_000, *, token_counter=None, timeout=30, **options):
            with lcm_repo.open(target, token_counter=token_counter, timeout=timeout) as store:
                engine = lcm_repo.LCMEngine(store, max_tokens=max_tokens, **options)
            stack.enter_context(engine).start_session("s")
            return engine

        yield make
