"""The container of a model file: a zip of one JSON document and the NumPy arrays that it names.

The zip's comment, which ends the file, is the SHA-256 of all preceding bytes.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparsesense.atomic import write_atomically
from sparsesense.errors import InputError

FORMAT_VERSION = 2
# Every release finds the format version in this first member, so its name never changes.
DOCUMENT_NAME = "sparsesense-model.json"
ZIP_SIGNATURE = b"PK\x03\x04"
FIRST_NAME_OFFSET = 30  # bytes before the first member's name, in any zip
CHECKSUM_LENGTH = 64

type Document = dict[str, Any]
type Arrays = Mapping[str, np.ndarray]


def is_model_file(path: Path) -> bool:
    """Return whether `path` starts as a model file of any format does, even if truncated."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(FIRST_NAME_OFFSET + len(DOCUMENT_NAME))
    first_name = header[FIRST_NAME_OFFSET:]
    return header.startswith(ZIP_SIGNATURE) and DOCUMENT_NAME.encode().startswith(first_name)


def write_container(path: Path, document: Document, arrays: Arrays) -> None:
    """Write `document`, and `arrays` by their member names, to `path` atomically."""
    with write_atomically(path) as temporary_path, temporary_path.open("r+b") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = bytes(CHECKSUM_LENGTH)
            text = json.dumps({"format": FORMAT_VERSION, **document})
            archive.writestr(zipfile.ZipInfo(DOCUMENT_NAME), text)
            for name, array in arrays.items():
                with archive.open(name, "w") as member:
                    np.save(member, array, allow_pickle=False)
        size = file.tell()
        file.seek(0)
        file.write(compute_checksum(file.read(size - CHECKSUM_LENGTH)))


def read_container(path: Path) -> tuple[Document, Arrays]:
    """Return the document of the model file at `path`, and its arrays by member name.

    Raises:
        InputError: The file is absent, is no model file, is damaged, or has a newer format.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if not is_model_file(path):
        raise InputError(f"{path} is not a model file; `fit` writes one")
    content = path.read_bytes()
    damage_error = InputError(f"{path} is truncated or altered; restore a copy, or fit again")
    try:
        document = json.loads(zipfile.ZipFile(io.BytesIO(content)).read(DOCUMENT_NAME))
        is_newer = document["format"] > FORMAT_VERSION
    except Exception:  # zipfile, zlib and json each raise several types for damaged input
        raise damage_error from None
    if is_newer:
        raise InputError(
            f"{path} has format {document['format']}, and this version reads formats up to "
            f"{FORMAT_VERSION}; upgrade sparsesense"
        )
    if content[-CHECKSUM_LENGTH:] != compute_checksum(memoryview(content)[:-CHECKSUM_LENGTH]):
        raise damage_error
    return document, np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False)


def compute_checksum(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def add_array(arrays: dict[str, np.ndarray], array: np.ndarray | None) -> str | None:
    """Add `array` to `arrays`, and return the member name that refers to it."""
    if array is None:
        return None
    name = f"{len(arrays)}.npy"
    arrays[name] = array
    return name
