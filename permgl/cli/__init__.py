"""The `permgl` command. Results go to stdout, and everything else to stderr."""

import os
import sys
from collections.abc import Sequence

from permgl.cli.parser import parse
from permgl.support.errors import PermglError

# What a shell reports for a command that the signal had ended.
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if hasattr(sys.stdout, "reconfigure"):
        # Windows would write to a file or a pipe in a code page that lacks most scripts.
        encoding = "utf-8" if sys.platform == "win32" else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        from permgl.cli.commands import COMMANDS

        status = COMMANDS[arguments.command](arguments)
        print(end="", flush=True)
        return status
    except BrokenPipeError:
        # Python flushes stdout once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        print("permgl: stopped.", file=sys.stderr)
        return _INTERRUPTED
    except MemoryError:
        print("permgl: error: Memory ran out. Use fewer rows or repeats.", file=sys.stderr)
    except (PermglError, OSError) as error:
        print(f"permgl: error: {error}", file=sys.stderr)
    return 1
