import os

# Read when the frameworks are imported. No test may reach beyond this machine.
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
