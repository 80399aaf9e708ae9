"""The `foice` command. It parses, calls a workflow and shows the result."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .commands import require_command


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    _prepare_streams()
    require_command(words)
    gc.set_threshold(200_000)  # imports and score files make many objects and no garbage

    from foice_dataset.support.progress import log, printable
    from foice_eer_metric import InputError

    from .parsing import prepare

    log.propagate = False  # a library may have set up the root logger for its own messages
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where: log.warning("Warning: %s", message)
            return prepare(words)()
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
        return 1
    except (InputError, OSError) as error:
        print(f"foice: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("foice: interrupted. Finished work is kept, and the same command resumes.", file=sys.stderr)
        return 130
    finally:
        log.propagate = True


def _prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file gets UTF-8, since a code page such as cp1252 cannot hold every name.
            stream.reconfigure(
                encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_DISABLE", "1")  # other libraries' bars would write cursor codes to a log
