"""Mobile sensors, aggregated into spatial cells."""

import numpy as np
import pandas as pd
import pytest

import sparsesense
from sparsesense.panel import to_cartesian_km
from sparsesense.reading.reader import read_frame
from sparsesense.reading.schema.mobile_sensors import fit_sensor_offsets
from sparsesense.record.cells import assign_cells, parse_cell_size
from sparsesense.record.options import ReadOptions

START = pd.Timestamp("2024-05-01")
OFFSETS = {"a": 6.0, "b": -2.0, "c": 1.0}


def compute_true_level(x, minutes):
    return 30 + x / 100 + 5 * np.sin(minutes / 200)


def simulate_fleet(minutes=range(1440), offsets=OFFSETS):
    """Simulate three buses that shuttle along a road of 1,000 m, and a fixed station on it."""
    rng = np.random.default_rng(0)
    minutes = np.array(minutes)
    frames = []
    for speed, (name, offset) in zip((7, 9, 11, 0), (offsets | {"hut": 0}).items(), strict=True):
        x = 500 + 490 * np.sin(minutes * speed / 100)
        pm = compute_true_level(x, minutes) + offset + rng.normal(0, 0.3, len(x))
        time = START + pd.to_timedelta(minutes, "min")
        frames.append(pd.DataFrame({"time": time, "device": name, "x": x, "y": 1, "pm": pm}))
    return pd.concat(frames, ignore_index=True)


def compute_errors(table):
    minutes = (table.index - START).total_seconds().to_numpy()[:, None] / 60 + 4.5
    x = np.array([float(name.split()[0]) for name in table.columns])
    return (table - compute_true_level(x, minutes)).stack().dropna()


def test_fitted_offsets_match_true_offsets_given_fixed_station():
    record = read_frame(simulate_fleet(), ReadOptions(cell="100", resample="10min"))
    assert record.schema.sensor_offsets == pytest.approx(OFFSETS, abs=0.15)


def test_cells_follow_true_level_after_offset_correction():
    table = sparsesense.read(simulate_fleet(), cell=100, resample="10min")
    assert table.shape == (144, 11)
    assert compute_errors(table).abs().mean() < 0.3


def test_stated_offset_anchors_other_offsets():
    buses = simulate_fleet().query("device != 'hut'")
    table = sparsesense.read(buses, cell=100, resample="10min", offset="a=6")
    assert abs(compute_errors(table).mean()) < 0.15


def test_unanchored_sensors_keep_mean_offset():
    table = sparsesense.read(simulate_fleet().query("device != 'hut'"), cell=100, resample="10min")
    assert compute_errors(table).mean() == pytest.approx(np.mean([*OFFSETS.values()]), abs=0.15)


def test_update_subtracts_stored_offsets():
    model = sparsesense.fit(simulate_fleet(range(300)), cell=250, resample="10min")
    latest = model.update(simulate_fleet(range(300, 360)).query("device == 'a'")).read()[-6:]
    assert abs(compute_errors(latest).mean()) < 0.5


def test_recommend_selects_longest_unvisited_cell():
    rng = np.random.default_rng(0)
    times = START + pd.to_timedelta(range(300), "h")
    random_walks = rng.normal(size=(300, 4)).cumsum(axis=0) * [1, 1, 1, 0.5]
    rows = pd.DataFrame(random_walks, pd.Index(times, name="time"), [0, 10, 20, 30])
    rows.iloc[100:200, 3] = rows.iloc[-30:, 3] = np.nan
    rows = rows.melt(var_name="x", ignore_index=False).dropna().astype(float).assign(y=0)
    assert sparsesense.recommend(rows, 1, cell=10, trust_all=True)["station"][0] == "30 0"


def test_map_raises_if_single_sensor_visits_one_cell_per_step():
    rows = simulate_fleet(range(400)).query("device == 'c'")
    with pytest.raises(sparsesense.InputError, match="longer --resample"):
        sparsesense.map(rows, cell=100, resample="1min", grid=100)


def test_map_from_single_sensor_recovers_gradient():
    rows = simulate_fleet(range(400)).query("device == 'c'")
    estimates = sparsesense.map(rows, cell=100, resample="30min", grid=100, when="2024-05-01 03:00")
    assert np.polyfit(estimates["x"], estimates["value"], 1)[0] == pytest.approx(0.01, rel=0.3)


def test_noise_alone_gives_near_zero_offsets():
    rng = np.random.default_rng(1)
    device, group_ids = rng.integers(0, 200, 2000), rng.integers(0, 700, 2000)
    actual = fit_sensor_offsets(
        rng.normal(size=2000) + group_ids, device, group_ids, np.full(200, np.nan)
    )
    assert actual.std() < 0.1  # each sensor's mean residual has a standard deviation of 0.4


def test_cell_holds_mean_of_its_readings():
    rows = pd.DataFrame({"time": START + pd.to_timedelta([0, 1, 2, 3, 70], "min"), "x": 1, "y": 2})
    table = sparsesense.read(rows.assign(rain=[2.0, 2, 2, 10, 7]), cell=10, resample="1h")
    assert table.to_dict("list") == {"0 0": [4, 7]}


def test_reader_counts_and_excludes_invalid_positions():
    rows = simulate_fleet(range(200), dict.fromkeys("abc", 0))
    rows = rows.assign(lat=50 + rows.pop("x") / 1e5, lon=4 + rows.pop("y") / 1e5)
    corrupted = rows.copy()
    corrupted.loc[[5, 6, 300], ["lat", "lon"]] = 0
    corrupted.loc[[0, 50, 250, 251], "lat"] += 2
    clean = rows.drop([5, 6, 300, 0, 50, 250, 251])
    actual, expected = (sparsesense.read(frame, cell="200m") for frame in (corrupted, clean))
    pd.testing.assert_frame_equal(actual, expected)
    expected_text = "3 with no position, or at 0, 0; 4 after an implausible jump in position"
    assert (actual.attrs["read"]["left out"], expected.attrs["read"].get("left out")) == (
        expected_text,
        None,
    )


def test_station_file_locates_fixed_sensor(tmp_path):
    rows = simulate_fleet(range(200))
    station_path = tmp_path / "stations.csv"
    station_path.write_text("name,x,y\nhut,500,1\n")
    unlocated = rows.copy()
    unlocated.loc[rows["device"] == "hut", ["x", "y"]] = np.nan
    actual = sparsesense.read(unlocated, cell=100, stations=station_path)
    pd.testing.assert_frame_equal(actual, sparsesense.read(rows, cell=100))


@pytest.mark.parametrize("latitude", [0, -35, 70])
def test_cell_keeps_its_length_at_any_latitude(latitude):
    points = np.random.default_rng(0).uniform(-0.1, 0.1, (20_000, 2)) + np.array([latitude, 150])
    cell, centres = assign_cells(points, parse_cell_size("1km", True, "cell"))
    distances = np.linalg.norm(
        to_cartesian_km(*points.T) - to_cartesian_km(*centres[cell].T), axis=1
    )
    assert 0.67 < distances.max() < 0.72  # half a diagonal


@pytest.mark.parametrize(("size", "cause"), [("500", "--cell 500m"), ("0", "such as 500m")])
def test_geographic_cell_size_needs_unit(size, cause):
    with pytest.raises(sparsesense.InputError, match=cause):
        parse_cell_size(size, True, "cell")
