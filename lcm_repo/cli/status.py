"""Commands about the store as a whole: `stats` and `migrate`."""

import msgspec

from lcm_repo.cli import output, stores
from lcm_repo.cli.options import DEFAULT_OWNER, Db, Json, Owner


def stats(db: Db, owner: Owner = DEFAULT_OWNER, as_json: Json = False) -> None:
    """Count what an owner has stored."""
    with stores.for_reading(db, owner) as store:
        counts = {"owner": owner, **msgspec.structs.asdict(store.stats())}
    if as_json:
        output.print_json(counts)
    else:
        output.facts((name.replace("_", " ").capitalize(), n) for name, n in counts.items())


def migrate(db: Db, owner: Owner = DEFAULT_OWNER, as_json: Json = False) -> None:
    """Create the database, or bring it up to this release's format, for every owner."""
    from lcm_repo.storage.migration import HEAD

    stores.for_creating(db, owner).close()
    if as_json:
        output.print_json({"format": HEAD})
    else:
        output.say(f"{output.without_password(db)} is up to date, at format {HEAD}.")
