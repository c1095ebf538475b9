"""The `lcm_no_leaks` fixture.

pytest loads this in every project that has lcm-repo installed, so the rest of the package is
imported only for a test that asks for the fixture.
"""

from collections.abc import Iterator

import pytest


@pytest.fixture
def lcm_no_leaks() -> Iterator[None]:
    """Fail the test if it leaves a store, clone or engine unclosed, naming where it was opened."""
    from lcm_repo.storage.factory import UnitOfWorkFactory
    from lcm_repo.storage.lease import TRACE_VARIABLE
    from lcm_repo.storage.registry import live_factories

    leaks: dict[object, str] = {}
    abandon = UnitOfWorkFactory.abandon

    def note(factory: UnitOfWorkFactory, token: object) -> None:
        if token in (leases := factory.leases.copy()):
            leaks[token] = f"{factory.backend.name}, opened at {leases[token]}"

    def note_and_abandon(factory: UnitOfWorkFactory, token: object) -> None:
        note(factory, token)  # a handle that the collector had to release was never closed
        abandon(factory, token)

    earlier = {token for factory in live_factories() for token in factory.leases.copy()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(TRACE_VARIABLE, "1")
        patch.setattr(UnitOfWorkFactory, "abandon", note_and_abandon)
        yield
    for factory in live_factories():
        for token in factory.leases.copy().keys() - earlier:
            note(factory, token)
    if leaks:
        lines = "".join(f"\n  {leak}" for leak in sorted(leaks.values()))
        pytest.fail(f"lcm-repo handles were never closed:{lines}", pytrace=False)
