"""The `lcm-repo` command.

A command is a function in a module beside this one, listed in `app.COMMANDS`. It takes the shared
`options`, opens the store through `stores`, and prints through `output`. It imports the rest of
the library inside its body, so that `--help` does not wait for SQLAlchemy.
"""

from lcm_repo.cli.app import main

__all__ = ["main"]
