"""The `demo` command. Its content is in `steps`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from lcm_repo.cli import output, stores
from lcm_repo.cli.options import DEFAULT_OWNER, Json, Owner


def demo(
    # LCM_REPO_DB is not read: it names real data, which a demonstration should not add to.
    db: Annotated[
        str | None,
        typer.Option(metavar="TARGET", help="Keep the data here, not in a temporary file."),
    ] = None,
    owner: Owner = DEFAULT_OWNER,
    as_json: Json = False,
) -> None:
    """Watch many agents share one store. Needs no key, network or file."""
    from lcm_repo.cli.demo.steps import STEPS, Stage

    results = {}
    with ExitStack() as stack:
        if db is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="lcm-repo-"))
        target = str(Path(folder, "demo.db")) if db is None else db
        stage = Stage.on(stack.enter_context(stores.for_creating(target, owner)))
        for number, (name, step) in enumerate(STEPS.items(), 1):
            finding = step(stage)
            results[name] = finding.figures
            if not as_json:
                output.say(Text.assemble((f"{number}. ", "cyan"), (finding.title, "bold")))
                finding.draw()
                output.say()
    if as_json:
        output.print_json(results)
    elif db is None:
        output.say("That store was temporary. To explore one: lcm-repo demo --db demo.db", "dim")
    else:
        output.say(f"Explore it: lcm-repo sessions --db {output.without_password(db)}", "dim")
