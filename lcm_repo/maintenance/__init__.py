"""Care of a whole database. `restore` and `salvage` take paths, since they must work on a file
that cannot be opened; the rest is reached through `Store`.
"""

from lcm_repo.maintenance.recovery import restore, salvage

__all__ = ["restore", "salvage"]
