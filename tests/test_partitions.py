"""Pieces and partitions against the reader and the commands on the whole network."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulations import simulate_weather

import sparsesense
from sparsesense.config.own_data import Partitioning
from sparsesense.errors import InputError
from sparsesense.pipeline.partitions import tasks
from sparsesense.pipeline.partitions.conversion import StationSummary, convert_piece, infer_template
from sparsesense.pipeline.partitions.pieces import InputFiles, plan_pieces
from sparsesense.pipeline.partitions.plan import merge_summaries, plan_partitions, route_readings
from sparsesense.pipeline.partitions.storage import read_routed_readings, write_routed_readings
from sparsesense.reading.reader import read_files
from sparsesense.record.options import ReadOptions

SIZES = {"max_cells": 900, "core_stations": 4, "overlap_stations": 2, "overlap_steps": 20}


def simulate_network(station_count=8, step_count=300):
    """Return two independent regions, whose stations alternate."""
    regions = [simulate_weather(step_count, station_count // 2, seed=seed) for seed in (0, 1)]
    values = 20 + 3 * np.stack(regions, axis=2).reshape(step_count, -1)
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    times = pd.date_range("2022-12-25", periods=step_count, freq="h", name="time")
    names = pd.Index([f"s{index:03}" for index in range(station_count)], name="station")
    return pd.DataFrame(values.round(2), times, names)


def to_long(frame):
    return frame.stack().rename("level").reset_index()


def partition_input(path, options=None, piece_cells=1500, **sizes):
    """Run the workflow's steps up to each partition's record. Return the plan and the records."""
    options = options or ReadOptions()
    inputs = InputFiles.from_names([path], options)
    pieces = plan_pieces(inputs.reading_files, piece_cells)
    assert len(pieces) > 1
    template = infer_template(pieces, inputs, options)
    converted = [convert_piece(piece, inputs, template) for piece in pieces]
    stations = merge_summaries(summary for _, summary in converted)
    plan = plan_partitions(template, stations, inputs.station_file, **SIZES | sizes)
    paths = [str(path.parent / f"routed_{index}.parquet") for index in range(len(pieces))]
    for (readings, summary), routed_path in zip(converted, paths, strict=True):
        write_routed_readings(route_readings(plan, readings, summary.names), routed_path)
    records = [
        tasks.build_record(plan, index, read_routed_readings(paths, index))
        for index in range(plan.partition_count)
    ]
    return plan, records


def write_long_parquet(frame, directory):
    to_long(frame).to_parquet(directory / "readings.parquet", row_group_size=700)


def write_wide_parquet(frame, directory):
    pd.concat([frame.add_suffix(f"_{copy}") for copy in range(15)], axis=1)[:40].to_parquet(
        directory / "readings.parquet"
    )


def write_station_files(frame, directory):
    for station in frame:
        frame[station].rename("level").to_csv(directory / f"{station}.csv")
    (directory / "notes.txt").write_text("Exported by the night shift.\n")


def write_station_directories(frame, directory):
    for station in frame:
        (directory / station).mkdir()
        frame[station].rename("level").to_csv(directory / station / "export.csv")


def write_yearly_directories(frame, directory):
    for year, rows in frame.groupby(frame.index.year):
        (directory / str(year)).mkdir()
        for station in frame:
            rows[station].rename("level").to_csv(directory / str(year) / f"{station}.csv")


def write_overlapping_day_first_files(frame, directory):
    """Only the first file's dates show that the day comes first, and only a later has sentinels."""
    for index, start in enumerate(range(0, len(frame), 100)):
        rows = frame[start : start + 120].fillna(-999 if index else np.nan)
        to_long(rows).to_csv(directory / f"{index}.csv", index=False, date_format="%d/%m/%Y %H:%M")


@pytest.mark.parametrize(
    ("write_files", "options"),
    [
        (write_long_parquet, ReadOptions()),
        (write_long_parquet, ReadOptions(resample="2h", kind="amount", timezone="Asia/Kolkata")),
        (write_wide_parquet, ReadOptions(value=("*",))),
        (write_station_files, ReadOptions()),
        (write_station_directories, ReadOptions()),
        (write_yearly_directories, ReadOptions()),
        (write_overlapping_day_first_files, ReadOptions()),
    ],
)
def test_cores_tile_whole_record(tmp_path, write_files, options):
    (directory := tmp_path / "exports").mkdir()
    write_files(simulate_network(), directory)
    whole = read_files([directory], options)
    expected = pd.DataFrame(whole.panel.values, whole.index, whole.panel.stations)
    core_stations = len(expected.columns) // 2
    plan, records = partition_input(
        directory, options, core_stations=core_stations, max_cells=120 * (core_stations + 2)
    )
    counts = pd.DataFrame(0, expected.index, expected.columns)
    for index, record in enumerate(records):
        panel, (group, window) = record.panel, plan.get_partition(index)
        assert record.kind.name == whole.kind.name
        assert len(panel) <= 120
        assert_allclose(panel.values, expected.loc[record.index, list(panel.stations)])
        times = record.index[np.isin(window.extent, window.core)]
        counts.loc[times, [plan.stations.names[station] for station in group.core_indices]] += 1
    assert (counts == 1).all(axis=None)


@pytest.mark.parametrize("has_coordinates", [False, True])
def test_groups_follow_coordinates_or_else_correlation(tmp_path, has_coordinates):
    (directory := tmp_path / "exports").mkdir()
    frame = simulate_network()
    write_long_parquet(frame, directory)
    expected = [[0, 2, 4, 6], [1, 3, 5, 7]]
    if has_coordinates:
        table = pd.DataFrame({"station": frame.columns, "x": np.arange(8.0), "y": 1.0})
        table.to_csv(directory / "stations.csv", index=False)
        expected = [[0, 1, 2, 3], [4, 5, 6, 7]]
    plan, _ = partition_input(directory)
    assert sorted(sorted(group.core_indices) for group in plan.groups) == expected


@pytest.mark.parametrize("seed", range(20))
def test_plan_divides_time_only_when_smallest_group_is_too_long(seed):
    rng = np.random.default_rng(seed)
    station_count, step_count = np.exp(rng.uniform([0, 5], [8, 14])).astype(int)
    slots = np.zeros(station_count, np.intp)
    stations = StationSummary(
        tuple(map(str, range(station_count))),
        rng.random((station_count, 2)),
        (0, step_count),
        slots,
        slots + step_count - 1,
        np.empty(0),
    )
    sizes = {"core_stations": 400, "overlap_stations": 100, "overlap_steps": 500}
    plan = plan_partitions(None, stations, None, max_cells=5_000_000, **sizes)
    group_size = max(len(group.station_indices) for group in plan.groups)
    assert group_size <= 500
    assert group_size * max(len(window.extent) for window in plan.windows) <= 5_000_000
    assert (len(plan.windows) > 1) == (min(station_count, 60) * step_count > 5_000_000)
    cores = np.concatenate([group.core_indices for group in plan.groups])
    assert_array_equal(np.sort(cores), np.arange(station_count))


def test_single_partition_equals_commands(tmp_path):
    frame = simulate_network(step_count=120)
    frame.iloc[60, 2] += 50
    write_long_parquet(frame, tmp_path)
    path = tmp_path / "readings.parquet"
    plan, (record,) = partition_input(path, core_stations=8, max_cells=2000)
    pd.testing.assert_frame_equal(tasks.fill_partition(plan, 0, record), sparsesense.fill(path))
    suspects = tasks.check_partition(plan, 0, record)
    assert suspects["value"].max() > 60
    pd.testing.assert_frame_equal(suspects, sparsesense.check(path))
    forecast = tasks.forecast_partition(plan, 0, record, "6")
    pd.testing.assert_frame_equal(forecast, sparsesense.forecast(path, 6))


def test_gap_across_window_border_is_filled_not_extrapolated(tmp_path):
    frame = simulate_network(station_count=4, step_count=200)
    frame.iloc[70:130, 0] = frame.iloc[:10, 1] = np.nan
    write_long_parquet(frame, tmp_path)
    plan, records = partition_input(tmp_path / "readings.parquet", max_cells=600)
    table = tasks.fill_partition(plan, 0, records[0]).set_index(["station", "time"])
    assert_array_equal(table.loc["s000"].index, frame.index[:100])
    assert set(table.loc["s000", "status"][70:]) == {"filled"}
    assert set(table.loc["s001", "status"][:10]) == {"extrapolated"}


def test_partition_without_readings_has_no_record(tmp_path):
    frame = simulate_network(station_count=4)
    frame[70:230] = np.nan
    write_long_parquet(frame, tmp_path)
    _, records = partition_input(tmp_path / "readings.parquet", max_cells=600)
    assert [record is None for record in records] == [False, True, False]


def test_overlap_larger_than_partition_is_rejected():
    with pytest.raises(ValueError, match="max_cells must be at least 360 "):
        Partitioning(piece_cells=1, **SIZES | {"max_cells": 359})
    Partitioning(piece_cells=1, **SIZES | {"max_cells": 360})


def test_size_error_points_to_partitions(monkeypatch):
    monkeypatch.setattr("sparsesense.reading.assembly.slot_range.MAX_GRID_CELLS", 1000)
    with pytest.raises(InputError, match=r"docs/large-networks\.md"):
        sparsesense.read(simulate_network())


def write_two_exports(directory, first_columns, second_columns):
    """Write the same cells twice, the second time with values that are 100 higher."""
    directory.mkdir()
    table = to_long(simulate_network(4, 150))
    table.assign(**first_columns).to_parquet(directory / "a.parquet")
    table.assign(level=table["level"] + 100, **second_columns).to_parquet(directory / "b.parquet")
    return directory


@pytest.mark.parametrize(
    ("first_columns", "second_columns", "message"),
    [
        ({"pollutant": "CO"}, {"pollutant": "NO2"}, "several quantities"),
        ({"unit": "ppm"}, {"unit": "ppb"}, "several quantities or units"),
        ({}, {}, "have different values"),
    ],
)
def test_pieces_that_disagree_are_rejected(first_columns, second_columns, message, tmp_path):
    directory = write_two_exports(tmp_path / "exports", first_columns, second_columns)
    with pytest.raises(InputError, match=message):
        partition_input(directory)


def test_where_may_exclude_first_piece(tmp_path):
    directory = write_two_exports(tmp_path / "exports", {"pollutant": "CO"}, {"pollutant": "NO2"})
    options = ReadOptions(where=("pollutant=NO2",))
    _, (record,) = partition_input(directory, options)
    assert_array_equal(record.panel.values, read_files([directory], options).panel.values)


def test_ignoring_file_names_averages_conflicting_pieces(tmp_path):
    directory = write_two_exports(tmp_path / "exports", {}, {})
    _, (record,) = partition_input(directory, ReadOptions(ignore=("<file>",)))
    assert_allclose(record.panel.values, simulate_network(4, 150) + 50)
