"""The source URL and checksum of a data set's file."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sparsesense.errors import InputError


@dataclass(frozen=True)
class File:
    """One file of a data set. `name` is its name in the data set's directory of a mirror."""

    name: str
    sha256: str  # of the result of `extract_hashed_content`, so that a repacked archive passes
    url: str
    members: tuple[str, ...] = ()  # the path within the zip at `url`, an entry for each nested zip
    extract_hashed_content: Callable[[bytes], bytes] = bytes  # the subset that the studies use
    other_names: tuple[str, ...] = ()  # also accepted in a mirror

    def check(self, content: bytes, origin: str | Path) -> None:
        """Raise `InputError`, naming `origin`, unless `content` matches `sha256`."""
        content = self.extract_hashed_content(content)
        # The checksum may be that of either line ending.
        unix_content = content.replace(b"\r\n", b"\n")
        variants = (content, unix_content, unix_content.replace(b"\n", b"\r\n"))
        if all(hashlib.sha256(variant).hexdigest() != self.sha256 for variant in variants):
            raise InputError(
                f"{origin} has the wrong checksum for {self.name}: it is truncated or modified. "
                f"Replace it with a fresh copy from {self.url}"
            )
