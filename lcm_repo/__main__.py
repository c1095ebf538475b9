"""`python -m lcm_repo`, the same as `lcm-repo`."""

import sys

from lcm_repo.cli import main

if __name__ == "__main__":
    sys.exit(main())
