"""An index version stands for one way of splitting text. It can rise without a new format."""

import json

from tests.release.freeze import ENTRIES, entries


def test_an_index_version_keeps_its_entries():
    assert ENTRIES.exists(), "Record the new version with `python -m tests.release.freeze`."
    frozen = json.loads(ENTRIES.read_text("utf-8"))
    assert entries(frozen) == frozen, "Existing indexes are now wrong, so raise INDEX_VERSION."
