"""Programs keep working: a public name or signature changes only on purpose."""

import inspect
import re

from tests.release import surface
from tests.test_docs import PAGES


def test_the_surface_is_the_snapshot():
    assert surface.text().splitlines() == surface.SNAPSHOT.read_text().splitlines(), (
        "Only additions are allowed. Record them with `python -m tests.release.surface`."
    )


def test_the_pytest_fixture_keeps_its_name(request):
    request.getfixturevalue("lcm_no_leaks")


def designed_here():
    """An adapter's methods are its framework's, which documents them."""
    return [
        (name, value)
        for name, value in surface.public_objects()
        if not name.endswith("__") and not re.fullmatch(r".*\.integrations(\.\w+){3}", name)
    ]


def test_every_public_name_is_in_the_manual():
    code = " ".join(re.findall(r"`+[^`]+`+", " ".join(page.read_text() for page in PAGES)))
    words = set(re.findall(r"\w+", code))
    assert [name for name, _ in designed_here() if name.rpartition(".")[2] not in words] == []


def test_every_public_call_states_its_contract():
    calls = (
        (name, value)
        for name, value in designed_here()
        if inspect.isclass(value) or inspect.isfunction(value) or isinstance(value, property)
    )
    assert [name for name, value in calls if not value.__doc__] == []
