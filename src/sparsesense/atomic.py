"""Write files atomically, and lock a file against concurrent updates."""

import errno
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import escape
from pathlib import Path


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `target` if the block succeeds."""
    with write_all_atomically([target]) as (temporary_path,):
        yield temporary_path


@contextmanager
def write_all_atomically(targets: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield temporary paths to write, which replace `targets` only once all are complete."""
    replacements = {
        target.with_name(
            f"{_get_temporary_prefix(target)}{secrets.token_hex(4)}{target.suffix}"
        ): target
        for target in map(Path.resolve, targets)
    }
    try:
        for temporary_path, target in replacements.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary_path.touch(mode=0o600 if target.exists() else 0o666)
        yield list(replacements)
        for temporary_path, target in replacements.items():
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)
        for temporary_path, target in replacements.items():
            temporary_path.replace(target)
    except OSError as error:
        # The error of a failed `write` names no file, and that of `open` names the temporary one.
        if error.filename is None or Path(str(error.filename)) in replacements:
            names = ", ".join(map(str, targets))
            reason = os.strerror(error.errno) if error.errno else str(error)
            raise OSError(error.errno or errno.EIO, f"cannot write {names}: {reason}") from error
        raise
    finally:
        for temporary_path in replacements:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def lock_file(target: Path) -> Iterator[None]:
    """Hold an exclusive lock on `target`, if it exists. Readers need no lock."""
    import fcntl  # not on Windows, where the other commands may still work

    while target.exists():
        with target.open("r+b") as file:  # NFS locks only what is open for writing
            fcntl.flock(file, fcntl.LOCK_EX)
            # The previous holder may have replaced the file; if so, lock the new one.
            if os.path.samestat(os.fstat(file.fileno()), target.stat()):
                pattern = escape(_get_temporary_prefix(target.resolve())) + "*"
                for stale_path in target.resolve().parent.glob(pattern):  # from a killed writer
                    stale_path.unlink()
                yield
                return
    yield


def _get_temporary_prefix(target: Path) -> str:
    return f".{target.name[:50]}.draft-"
