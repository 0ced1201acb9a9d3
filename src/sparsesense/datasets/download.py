"""Fetch a data set's files from a mirror or the publisher, and verify their checksums."""

import io
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TextIO

from sparsesense import registry
from sparsesense.datasets.source import File
from sparsesense.errors import InputError

RAW_DIRECTORY = Path("data/raw")
PROBE_TIMEOUT_SECONDS = 10
PROBE_RETRIES = 2


def fetch_files(
    files: Sequence[File],
    directory: Path,
    mirror: Path | None,
    timeout_seconds: float,
    retries: int,
    progress: TextIO | None = None,
) -> None:
    """Create `directory` with all `files`, verified. After any failure it does not exist."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=directory.parent, prefix=".partial-"
    ) as temporary_directory:
        staging_directory = Path(temporary_directory, directory.name)
        staging_directory.mkdir()
        for file in files:
            if mirror:
                content = read_verified_file(file, mirror)
            else:
                archive = _download_archive(
                    file.url, Path(temporary_directory), timeout_seconds, retries, progress
                )
                content = _extract_member(archive.read_bytes(), file)
                file.check(content, file.url)
            (staging_directory / file.name).write_bytes(content)
        staging_directory.replace(directory)


def read_verified_file(file: File, directory: Path) -> bytes:
    """Return the content of `file` in `directory`; raise `InputError` if absent or modified."""
    path = _find_file(file, directory)
    if path is None:
        raise InputError(f"{directory} lacks {file.name}, which comes from {file.url}")
    content = path.read_bytes()
    file.check(content, path)
    return content


def verify_local_copies(dataset: str, mirror: str | None) -> None:
    """Raise `InputError` if a local copy of `dataset` exists but is incomplete or modified."""
    for directory in _find_local_copies(dataset, mirror):
        try:
            for file in registry.dataset(dataset).FILES:
                read_verified_file(file, directory)
        except InputError as error:
            if directory != RAW_DIRECTORY / dataset:
                raise
            raise InputError(f"{error}\nOr delete {directory} to download it again.") from None


@cache
def explain_unavailable(dataset: str, mirror: str | None) -> str | None:
    """Return why `dataset` is unavailable, or None if it is local or can be downloaded."""
    files = registry.dataset(dataset).FILES
    if not files or _find_local_copies(dataset, mirror):
        return None
    if mirror:
        return "the mirror has none of its files"
    return next(filter(None, map(_probe_url, dict.fromkeys(file.url for file in files))), None)


def format_download_instructions(dataset: str, mirror: str | None) -> str:
    """Return why `dataset` is unavailable, and which files to put in which directory."""
    directory = Path(mirror or "FOLDER", dataset)
    lines = [f"{dataset}: {explain_unavailable(dataset, mirror)}; put these files in {directory}/"]
    files = registry.dataset(dataset).FILES
    for url in dict.fromkeys(file.url for file in files):
        lines += [f"  from {url}", *(f"    {file.name}" for file in files if file.url == url)]
    return "\n".join(lines)


def _find_local_copies(dataset: str, mirror: str | None) -> list[Path]:
    # Snakemake treats even an empty directory in data/raw as a finished download.
    copies = [RAW_DIRECTORY / dataset] if (RAW_DIRECTORY / dataset).is_dir() else []
    files = registry.dataset(dataset).FILES
    if mirror and any(_find_file(file, Path(mirror, dataset)) for file in files):
        copies.append(Path(mirror, dataset))
    return copies


def _find_file(file: File, directory: Path) -> Path | None:
    paths = (directory / name for name in (file.name, *file.other_names))
    return next(filter(Path.is_file, paths), None)


def _build_headers() -> dict[str, str]:
    # One publisher rejects the User-Agent that requests sends by default.
    return {"User-Agent": f"sparsesense/{version('sparsesense')}"}


def _probe_url(url: str) -> str | None:
    """Return why a request for `url` fails after `PROBE_RETRIES` retries, or None."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(
        PROBE_RETRIES,
        backoff_factor=0.25,
        status_forcelist=(408, 429, 500, 502, 503, 504),
        raise_on_status=False,
        respect_retry_after_header=False,  # it could delay the run for hours
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            with session.get(
                url, headers=_build_headers(), stream=True, timeout=PROBE_TIMEOUT_SECONDS
            ) as response:
                return (
                    None
                    if response.ok
                    else f"{url} returned {response.status_code} {response.reason}"
                )
        except requests.RequestException as error:
            cause: BaseException = error
            while cause.__context__:  # the innermost exception is the most specific
                cause = cause.__context__
            return f"{url} could not be reached ({cause})"


def _download_archive(
    url: str, directory: Path, timeout_seconds: float, retries: int, progress: TextIO | None
) -> Path:
    """Download `url` into `directory`, unless it is there already, and return its path."""
    import pooch
    import requests
    from tqdm import tqdm

    name = f"{zlib.crc32(url.encode())}.download"
    if (directory / name).exists():
        return directory / name
    fetcher = pooch.create(
        directory, "", registry={name: None}, urls={name: url}, retry_if_failed=retries
    )
    progress_bar = tqdm(
        total=1, desc=url.rpartition("/")[2], unit="B", unit_scale=True, file=progress
    )
    try:
        downloader = pooch.HTTPDownloader(
            progress_bar, timeout=timeout_seconds, headers=_build_headers()
        )
        return Path(fetcher.fetch(name, downloader=downloader))
    except requests.RequestException as error:
        raise InputError(
            f"could not download {url} in {retries + 1} attempts: {error}. "
            "Run again, or set SPARSESENSE_MIRROR (see data/README.md)"
        ) from None


def _extract_member(content: bytes, file: File) -> bytes:
    try:
        for member in file.members:
            content = zipfile.ZipFile(io.BytesIO(content)).read(member)
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise InputError(f"{file.url} is truncated or modified: {error}") from None
    return content
