"""The `foice` command. It parses, calls and shows."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from .arguments import COMMANDS, parser


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(argv))
    gc.set_threshold(200_000)  # imports and score files make many objects and no garbage

    from foice_dataset.progress import printable
    from foice_eer_metric import InputError

    name = options.pop("command")
    try:
        module = import_module(f".commands.{COMMANDS[name].module}", __name__)
        return getattr(module, name)(**options) or 0
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
        return 1
    except (InputError, OSError) as error:
        print(f"foice: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("foice: interrupted. Finished work is kept, and the same command resumes.", file=sys.stderr)
        return 130
