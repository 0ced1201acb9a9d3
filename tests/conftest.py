import os
from pathlib import Path

import pytest

from sparsesense.datasets.simulated_city import simulate
from sparsesense.errors import AmbiguousInputError
from sparsesense.reading.reader import read_files
from sparsesense.record.options import ReadOptions

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def city():
    """Twenty simulated days of six stations. Tests share it, so they must not modify it."""
    return simulate(steps=24 * 20, stations=6, seed=1)


@pytest.fixture(scope="session")
def mirror():
    """The directory of the real data sets, which SPARSESENSE_MIRROR names."""
    directory = os.environ.get("SPARSESENSE_MIRROR")
    if not directory:
        pytest.skip("needs the real data: set SPARSESENSE_MIRROR")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def exports(mirror):
    """The directory `exports` next to the mirror, which holds real operators' files."""
    directory = mirror.parent / "exports"
    if not directory.is_dir():
        pytest.skip("needs a directory `exports` next to SPARSESENSE_MIRROR")
    return directory


@pytest.fixture
def read_content(tmp_path):
    """A function that reads one file's text or bytes, or a dictionary of them by file name."""

    def write_and_read(content, **options):
        for name, data in (content if isinstance(content, dict) else {"a.csv": content}).items():
            path = tmp_path / name
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)  # overwriting a file would wait for the disk
            path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_files([tmp_path], ReadOptions(**options))

    return write_and_read


@pytest.fixture
def follow_suggestion(read_content):
    """A function that reads with an error's suggestion, and then the first of any further error."""

    def read_with_suggestion(content, suggestion, max_retries=2, **options):
        for flag, value in suggestion.options:
            name = flag.replace("-", "_")
            is_repeatable = getattr(ReadOptions(), name) == ()
            options[name] = (*options.get(name, ()), value) if is_repeatable else value
        try:
            return read_content(content, **options)
        except AmbiguousInputError as error:
            if not max_retries:
                raise
            return read_with_suggestion(content, error.suggestions[0], max_retries - 1, **options)

    return read_with_suggestion
