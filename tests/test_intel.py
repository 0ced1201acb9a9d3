"""The Intel Lab data set, and the episode protocol of the hybrid paper's Figure 3."""

import gzip
import hashlib
from dataclasses import replace

import numpy as np
import pytest

from sparsesense import registry
from sparsesense.datasets import download, intel
from sparsesense.errors import InputError
from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.papers.hybrid.settings import Episodes
from sparsesense.papers.hybrid.studies.intel import (
    compute_episode_errors,
    compute_grouped_mae,
    draw_masks,
    find_scored_rows,
)

EPISODES = Episodes(history_steps=5, rounds=3)
EXCERPT = [
    "2004-03-04 00:00:10.5 1 1 20 40 100 2.6",
    "2004-03-04 00:04:59 2 1 22 42 200 2.6",  # no fraction of a second
    "2004-03-04 00:05:00.1 3 1 122.15 -4 300 2.1",  # a failing mote
    "2004-03-08 23:59:00.2 9 28 19 35  2.7",  # no light
]
ONLY_IN_FULL_FILE = [
    "2004-03-03 23:59:59.9 1 1 20 40 100 2.6",
    "2004-03-09 00:00:00.1 1 1 20 40 100 2.6",
    "2004-03-05 10:00:00.1 1 5 20 40 100 2.6",
    "2004-03-05 10:00:00.1 1 65407 20 40 100 2.6",
    "2004-03-05 10:00:00.1 1 2",
    "2004-03-05 10:00:00.1 1     ",
]
FULL_FILE = gzip.compress("\r\n".join(ONLY_IN_FULL_FILE + EXCERPT[::-1]).encode())


@pytest.fixture
def readings_file():
    study_lines = intel.extract_study_lines(gzip.compress("\n".join(EXCERPT).encode()))
    return replace(intel.READINGS, sha256=hashlib.sha256(study_lines).hexdigest())


@pytest.fixture
def data_directory(tmp_path):
    (tmp_path / "data.txt.gz").write_bytes(FULL_FILE)
    (tmp_path / "mote_locs.txt").write_text("".join(f"{m} {m} {2 * m}\n" for m in range(1, 55)))
    return tmp_path


def test_checksum_accepts_full_file_and_excerpt(readings_file, data_directory, tmp_path_factory):
    excerpt_directory = tmp_path_factory.mktemp("excerpt")
    (excerpt_directory / readings_file.other_names[0]).write_bytes(
        gzip.compress("\n".join(EXCERPT).encode())
    )
    for directory in (data_directory, excerpt_directory):
        lines = intel.extract_study_lines(download.read_verified_file(readings_file, directory))
        assert lines.decode().splitlines() == EXCERPT


@pytest.mark.parametrize(
    "content",
    [
        FULL_FILE[:-20],
        b"<html>",
        gzip.compress(gzip.decompress(FULL_FILE).replace(b" 22 ", b" 23 ")),
    ],
    ids=["truncated", "not gzip", "altered"],
)
def test_checksum_rejects_damaged_file(readings_file, content):
    with pytest.raises(InputError, match="truncated or modified"):
        readings_file.check(content, "here")


def test_load_averages_valid_values_over_five_minutes(data_directory):
    panel = intel.load(data_directory, "temperature")
    assert panel.values.shape == (1440, 52)
    assert panel.values[panel.observed].tolist() == [21, 19]
    assert panel.values[-1, panel.stations.index("28")] == 19


def test_load_does_not_read_voltage_as_missing_light(data_directory):
    panel = intel.load(data_directory, "light")
    assert panel.values[panel.observed].tolist() == [150, 300]


def test_load_assigns_mote_coordinates(data_directory):
    panel = intel.load(data_directory, "temperature")
    assert panel.coordinates[panel.stations.index("6")].tolist() == [6, 12]


def test_count_dropped_reports_empty_and_invalid_values(data_directory):
    counts = [
        intel.count_dropped(intel.read_lines(data_directory), name) for name in intel.VALID_RANGES
    ]
    actual = [(row["empty"], row["impossible"], row["failing_motes"]) for row in counts]
    assert actual == [(0, 1, "1"), (0, 1, "1"), (1, 0, "")]


def test_load_real_temperatures_matches_known_statistics(mirror, tmp_path):
    download.fetch_files(intel.FILES, tmp_path / "intel", mirror / "intel", 1, 0)
    panel = intel.load(tmp_path / "intel", "temperature")
    assert panel.observed.sum() == 74_464
    assert np.nanmean(panel.values) == pytest.approx(22.5411, abs=1e-4)


def test_scored_rows_skip_first_round_of_episode():
    assert find_scored_rows(16, EPISODES).tolist() == [[6, 7, 8], [10, 11, 12]]


def test_scored_rows_without_complete_episode_raise_input_error():
    with pytest.raises(
        InputError, match="no complete episode in the 8 steps; it must be at most 4"
    ):
        find_scored_rows(8, EPISODES)


def test_draw_masks_holds_out_only_scored_rows(city):
    holdout_masks = draw_masks(city.rows(0, 17), EPISODES, [0.99], [0, 1])
    masked_rows = np.flatnonzero(holdout_masks.any(axis=(0, 1, 3)))
    assert masked_rows.tolist() == [6, 7, 8, 10, 11, 12, 14, 15, 16]


def test_episode_mae_of_last_value_on_ramp_equals_round(city):
    values = np.tile(np.arange(13.0)[:, None], 6)
    values[7, 0] = np.nan  # a cell that is missing in the data is not scored
    ramp = city.rows(0, 13).with_values(values)
    holdout_masks = {1.0: draw_masks(ramp, EPISODES, [1.0], [0])[0, 0]}
    errors = compute_episode_errors(registry.imputer("last"), ramp, EPISODES, holdout_masks)
    bootstrap = Bootstrap(resamples=20, level=0.9, seed=0)
    table = compute_grouped_mae(errors.assign(seed=0), ["round"], 1, bootstrap).to_table()
    assert table[["mae", "n"]].to_numpy().tolist() == [[1, 12], [2, 11], [3, 12]]
