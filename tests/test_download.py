"""Tests of downloading, verifying and loading the data sets."""

import hashlib
import io
import socket
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from sparsesense.datasets import aqi36, beijing, download
from sparsesense.datasets.source import File
from sparsesense.errors import InputError
from sparsesense.evaluation.filling import split_by_month
from sparsesense.gaps import interpolate_gaps, station_means


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_beijing_zip(contents):
    """Return mock files in the layout of the Beijing archive."""
    inner_members = {f"PRSA_Data_20130301-20170228/{name}": text for name, text in contents.items()}
    return build_zip(
        {"PRSA2017_Data_20130301-20170228.zip": build_zip(inner_members), "data.csv": b"other"}
    )


CONTENTS = {file.name: file.name.encode() * 50 for file in beijing.FILES}
ARCHIVE = build_beijing_zip(CONTENTS)
MOCK_FILES = [
    replace(file, url="", sha256=hashlib.sha256(CONTENTS[file.name]).hexdigest())
    for file in beijing.FILES
]


@pytest.fixture
def mock_server():
    """Beijing's files at a loopback server, and its queue of (status, body, length) responses."""
    responses = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = responses.pop(0)
            if not self.headers["User-Agent"].startswith("sparsesense/"):
                status = 403
            if status is None:
                time.sleep(1)
                return
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/data.zip"
    yield [replace(file, url=url) for file in MOCK_FILES], responses
    server.shutdown()
    server.server_close()


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_fetch_files_extracts_nested_zip_after_retry(mock_server, tmp_path):
    files, responses = mock_server
    responses += [(503, b"busy", None), (200, ARCHIVE, None)]
    download.fetch_files(files, tmp_path / "beijing", None, 5, retries=1, progress=io.StringIO())
    assert read_directory(tmp_path / "beijing") == CONTENTS
    assert [path.name for path in tmp_path.iterdir()] == ["beijing"]


def test_fetch_files_shows_progress(mock_server, tmp_path):
    files, responses = mock_server
    responses.append((200, ARCHIVE, None))
    progress = io.StringIO()
    download.fetch_files(files, tmp_path / "beijing", None, 5, retries=0, progress=progress)
    assert "100%" in progress.getvalue()


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((200, ARCHIVE[:500], len(ARCHIVE)), "could not download"),
        ((200, ARCHIVE[:500], None), "truncated or modified"),
        (
            (200, build_beijing_zip(CONTENTS | {beijing.FILES[-1].name: b"x"}), None),
            "wrong checksum",
        ),
        ((200, build_beijing_zip({}), None), "truncated or modified"),
        ((404, b"gone", None), "404"),
        ((None, b"", None), "timed out"),
    ],
    ids=["dropped", "truncated", "modified", "missing member", "not found", "timeout"],
)
def test_fetch_files_rejects_bad_download(mock_server, tmp_path, response, message):
    files, responses = mock_server
    responses.append(response)
    with pytest.raises(InputError, match=message):
        download.fetch_files(
            files, tmp_path / "beijing", None, 0.5, retries=0, progress=io.StringIO()
        )
    assert not list(tmp_path.iterdir())


@pytest.fixture
def mock_mirror(tmp_path):
    (tmp_path / "mirror").mkdir()
    for name, content in CONTENTS.items():
        (tmp_path / "mirror" / name).write_bytes(content)
    return tmp_path / "mirror"


def test_fetch_files_copies_from_mirror(mock_mirror, tmp_path):
    download.fetch_files(MOCK_FILES, tmp_path / "output", mock_mirror, 1, 0)
    assert read_directory(tmp_path / "output") == CONTENTS


@pytest.mark.parametrize(
    ("damage_file", "message"),
    [(lambda path: path.write_bytes(b"modified"), "wrong checksum for"), (Path.unlink, "lacks")],
)
def test_fetch_files_rejects_damaged_mirror(mock_mirror, tmp_path, damage_file, message):
    damage_file(mock_mirror / MOCK_FILES[3].name)
    with pytest.raises(InputError, match=f"{message} {MOCK_FILES[3].name}"):
        download.fetch_files(MOCK_FILES, tmp_path / "output", mock_mirror, 1, 0)
    assert not (tmp_path / "output").exists()


def test_beijing_load_matches_known_statistics(mirror):
    panel = beijing.load(mirror / "beijing", "PM2.5")
    assert panel.values.shape == (35_064, 12)
    assert (~panel.observed).sum() == 8739
    assert np.nanmean(panel.values) == pytest.approx(79.79, abs=0.005)


def test_aqi36_split_matches_published_errors(mirror):
    ground, masked = (aqi36.load(mirror / "aqi36", name) for name in ("ground", "missing"))
    history, visible = split_by_month(ground, masked, [3, 6, 9, 12])
    is_scored = ground.observed & ~visible.observed
    assert is_scored.sum() == 20_434
    assert not history.observed[is_scored.any(axis=1)].any()
    for estimate, mae in [
        (interpolate_gaps(masked.values, np.zeros(36)), 14.68),
        (station_means(visible.values), 53.48),
    ]:
        assert np.abs(estimate - ground.values)[is_scored].mean() == pytest.approx(mae, abs=0.005)


def test_probe_url_retries_server_error(mock_server):
    files, responses = mock_server
    responses += [(503, b"busy", None), (200, b"zip", None)]
    assert download._probe_url(files[0].url) is None


def test_probe_url_reports_status(mock_server):
    files, responses = mock_server
    responses.append((404, b"gone", None))
    assert download._probe_url(files[0].url).endswith("returned 404 Not Found")


def test_probe_url_reports_connection_error():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        assert "refused" in download._probe_url(
            f"http://127.0.0.1:{unused_socket.getsockname()[1]}/"
        )


@pytest.mark.parametrize("hashed_ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_checksum_ignores_line_endings(hashed_ending, ending):
    file = File("a.txt", hashlib.sha256(b"a,b" + hashed_ending + b"1,2").hexdigest(), "")
    file.check(b"a,b" + ending + b"1,2", "here")
    with pytest.raises(InputError, match="wrong checksum"):
        file.check(b"a,b" + ending + b"1,3", "here")


def test_aqi36_load_ignores_line_endings(mirror, tmp_path):
    for file in aqi36.FILES:
        text = (mirror / "aqi36" / file.name).read_bytes()
        (tmp_path / file.name).write_bytes(text.replace(b"\n", b"\r\n"))
        download.read_verified_file(file, tmp_path)
    actual, expected = (
        aqi36.load(directory, "ground") for directory in (tmp_path, mirror / "aqi36")
    )
    np.testing.assert_array_equal(actual.values, expected.values)
    assert actual.stations == expected.stations
