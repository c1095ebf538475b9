import json
import subprocess
import sys
from pathlib import Path

from tests import conversations as c

TOOL = Path(__file__).parents[2] / "tools" / "measure_summarizer.py"


def test_the_tool_counts_an_id_that_truncation_loses(tmp_path):
    messages = [
        c.say("user", "Hello there. " * 200),
        c.chat_calls("a", arguments='{"user_id": "ann_lee_4821"}'),
    ]
    path = tmp_path / "chats.jsonl"
    path.write_text(json.dumps({"id": "one", "messages": messages}))
    command = [sys.executable, TOOL, "--transcripts", path, "--depths", "1"]
    _, extractive, truncation = subprocess.check_output(command, text=True).splitlines()
    assert extractive.split()[4:] == ["1/1", "(100%)", "none"]
    assert truncation.split()[4:] == ["0/1", "(0%)", "none"]
