"""`python -m parlab` is the `parlab` command."""

import sys

from parlab.commands.cli import main

if __name__ == "__main__":
    sys.exit(main())
