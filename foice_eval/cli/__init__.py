"""The `foice` command. It parses, calls and shows."""

import gc
import sys
import warnings
from collections.abc import Sequence

from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    options = vars(parser().parse_args(words))
    gc.set_threshold(200_000)  # imports and score files make many objects and no garbage

    from foice_dataset.progress import note, printable
    from foice_eer_metric import InputError

    from .commands import call

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where: note(f"Warning: {message}")
            return call(words, options)
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
        return 1
    except (InputError, OSError) as error:
        print(f"foice: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("foice: interrupted. Finished work is kept, and the same command resumes.", file=sys.stderr)
        return 130
