"""`python -m permgl` is the `permgl` command."""

import sys

from permgl.cli import main

if __name__ == "__main__":
    sys.exit(main())
