"""`python -m foice_eval`, which is how `torchrun` and `accelerate launch` start the command line."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
