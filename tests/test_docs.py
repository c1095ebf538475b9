"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import PATIENCE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_for(page):
    """One program for a page: its Python blocks and `lcm-repo` lines, in the order they stand."""
    steps = []
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            steps.append(block)
            continue
        for line in block.replace("\\\n", "").splitlines():
            if line.startswith("lcm-repo "):
                shell = ["bash", "-o", "pipefail", "-c", line]
                steps.append(f"__import__('subprocess').run({shell!r}, check=True)\n")
    return "\n".join(steps)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_for(page)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(script_for(page))
    commands = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {name: value for name, value in os.environ.items() if name != "LCM_REPO_DB"}
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env={**environment, "PATH": commands, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_guarantee_names_tests_that_exist():
    page = (ROOT / "docs" / "guarantees.md").read_text()
    named = re.findall(r"\[`(test_\w+)`\]\(([^)]+)\)", page)
    assert len(named) > 30
    assert [
        test for test, file in named if f"def {test}(" not in (ROOT / "docs" / file).read_text()
    ] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
