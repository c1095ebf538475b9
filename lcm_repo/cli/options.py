"""The options that commands share.

def command(db: Db, owner: Owner = DEFAULT_OWNER, as_json: Json = False) -> None: ...
"""

from typing import Annotated

import typer

DEFAULT_OWNER = "default"

Db = Annotated[
    str,
    typer.Option(
        "--db",
        envvar="LCM_REPO_DB",
        metavar="TARGET",
        help="The database: a path, or a sqlite:/// or postgresql:// URL.",
    ),
]
Owner = Annotated[str, typer.Option("--owner", metavar="NAME", help="Whose data to work on.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, for programs.")]
Session = Annotated[str, typer.Argument(metavar="SESSION", help="The session's id.")]
