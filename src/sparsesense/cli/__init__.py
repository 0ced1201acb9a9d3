"""The `sparsesense` command. Slow imports are deferred until a subcommand needs them."""

import argparse
import atexit
import gc
import io
import logging
import os
import shlex
import sys
from collections.abc import Sequence

from sparsesense.cli.parser import build_parser
from sparsesense.errors import AmbiguousInputError, InputError
from sparsesense.pipeline.reproducing import reproduce

logger = logging.getLogger("sparsesense")


class LogFormatter(logging.Formatter):
    """Formats a record as one line, which names the level of a warning or an error."""

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return f"sparsesense: {prefix}{' '.join(record.getMessage().splitlines())}"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv`, and return the exit status."""
    command_line = list(sys.argv[1:] if argv is None else argv)
    if argv is None:  # collecting the libraries' objects at exit would take 0.2 s
        atexit.register(gc.freeze)
    if command_line[:1] == ["reproduce"]:
        reproduce(command_line[1:])
    parser = build_parser()
    arguments = parser.parse_args(command_line, argparse.Namespace(command_line=command_line))
    if arguments.version:
        from importlib.metadata import version

        print(f"sparsesense {version('sparsesense')}")
        return 0
    if not arguments.command:
        parser.error("choose a command, such as inspect, fill or forecast")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter())
    logger.addHandler(handler)
    previous_level = logger.level
    logger.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has exited
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except AmbiguousInputError as error:
        example = shlex.join(["sparsesense", *command_line, *error.suggestions[0].arguments])
        logger.error("%s; such as: %s", error, example)
        return 1
    except (InputError, OSError) as error:
        logger.error("%s", error)
        return 1
    except MemoryError:
        logger.error("out of memory; pass a longer --resample, or fewer stations")
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
    return 0
