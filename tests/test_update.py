"""`update` adds, corrects and retracts readings, and keeps every stored option."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sparsesense
from sparsesense import InputError
from sparsesense.cli import main

STATIONS = ["a", "b", "c"]
HISTORY_STEP_COUNT = 60


def simulate_wide(step="h", seed=0):
    times = pd.date_range("2024-01-01", periods=100, freq=step, name="time")
    values = np.random.default_rng(seed).normal(20, 1, (len(times), len(STATIONS)))
    return pd.DataFrame(values.round(2), times, STATIONS)


def convert_to_long(wide):
    return wide.rename_axis(columns="station").stack().rename("pm25").reset_index()


def simulate_buses(seed=0):
    """Two buses in the same cell at each time. The second reads 3 too high."""
    rows = convert_to_long(simulate_wide("30min", seed)[["a", "b"]])
    rows = rows.rename(columns={"station": "sensor"})
    rows["pm25"] += 3 * (rows["sensor"] == "b")
    return rows.assign(lat=50 + 0.01 * (np.arange(len(rows)) // 2 % 6), lon=4.0)


WIDE = simulate_wide()
LONG = convert_to_long(WIDE).assign(qc=1)
LONG_HISTORY_LENGTH = HISTORY_STEP_COUNT * len(STATIONS)
LAST_TIME = WIDE.index[HISTORY_STEP_COUNT - 1]
BUSES = simulate_buses()
BUS_OPTIONS = {"cell": "500m", "resample": "1h", "offset": ["a=0", "b=3"]}


@pytest.fixture(scope="module")
def fitted_models():
    return {
        "wide": sparsesense.fit(WIDE[:HISTORY_STEP_COUNT]),
        "long": sparsesense.fit(LONG[:LONG_HISTORY_LENGTH], where="qc=1"),
        "buses": sparsesense.fit(BUSES, **BUS_OPTIONS),
    }


@pytest.fixture
def wide_model(fitted_models):
    return deepcopy(fitted_models["wide"])


@pytest.fixture
def long_model(fitted_models):
    return deepcopy(fitted_models["long"])


@pytest.fixture
def bus_model(fitted_models):
    return deepcopy(fitted_models["buses"])


def update_from_text(model, tmp_path, text, **options):
    path = tmp_path / "update.csv"
    path.write_text(text)
    return model.update(path, **options)


def test_update_ignores_rows_that_stored_where_excludes(long_model):
    expected = long_model.read()
    long_model.update(LONG[LONG_HISTORY_LENGTH:].assign(qc=4))
    assert_frame_equal(long_model.read(), expected)
    assert long_model.last_update == (0, 0, 0, len(LONG) - LONG_HISTORY_LENGTH)


def test_update_combines_new_where_with_stored_where(long_model):
    rows = LONG[LONG_HISTORY_LENGTH:][:6].assign(qc=[1, 1, 1, 4, 4, 4])
    assert long_model.update(rows, where="station=a").last_update == (1, 0, 0, 5)


def test_update_replaces_stored_where_on_same_column(long_model):
    rows = LONG[LONG_HISTORY_LENGTH:][:3].assign(qc=[1, 2, 2])
    assert long_model.update(rows, where="qc=2").last_update == (2, 0, 0, 1)


@pytest.mark.parametrize("rows", [LONG.drop(columns="qc"), WIDE], ids=["long", "wide"])
def test_update_requires_where_column_unless_ignored(long_model, rows):
    with pytest.raises(InputError, match=r"no column 'qc'.*--ignore qc"):
        long_model.update(rows)
    assert_frame_equal(long_model.update(rows, ignore="qc").read(), sparsesense.read(WIDE))


def test_update_rejects_unused_column_as_time():
    rows = LONG.assign(end=LONG["time"] + pd.Timedelta("1h"))
    model = sparsesense.fit(rows[:LONG_HISTORY_LENGTH], time="time")
    with pytest.raises(InputError, match="no column 'time'"):
        model.update(rows[LONG_HISTORY_LENGTH:].drop(columns="time"))


def test_refitted_model_shares_no_readings(wide_model):
    expected = wide_model.update(WIDE[60:70]).read()
    sparsesense.fit(wide_model).update(WIDE[65:80] + 100)
    assert_frame_equal(wide_model.read(), expected)
    assert wide_model.update(WIDE[85:]).read()[70:85].isna().all(axis=None)


def test_inspect_result_shares_no_state(wide_model):
    wide_model.inspect()["read"].clear()
    assert wide_model.inspect()["read"]


@pytest.mark.parametrize("sentinel", [-999, 9999, 1e30])
def test_sentinel_in_wide_frame_retracts_reading(wide_model, sentinel):
    corrected = WIDE[:HISTORY_STEP_COUNT].copy()
    corrected.loc[LAST_TIME, "a"] = sentinel
    wide_model.update(corrected[-3:])
    assert_frame_equal(wide_model.read(), sparsesense.read(corrected))
    assert wide_model.last_update == (0, 0, 1, 8)


@pytest.mark.parametrize(
    ("cell", "options", "is_retracted"),
    [("-999", {}, True), ("NaN", {}, True), ("-5", {"na": -5}, True), ("", {}, False)],
)
def test_long_row_retracts_unless_empty(long_model, tmp_path, cell, options, is_retracted):
    update_from_text(
        long_model, tmp_path, f"time,station,pm25,qc\n{LAST_TIME},a,{cell},1\n", **options
    )
    assert np.isnan(long_model.read().loc[LAST_TIME, "a"]) == is_retracted
    assert long_model.last_update == (0, 0, is_retracted, not is_retracted)


@pytest.mark.parametrize(
    ("cell", "options", "is_retracted"),
    [("-999", {}, True), ("void", {"na": "void"}, True), ("NA", {}, False), ("", {}, False)],
)
def test_wide_cell_retracts_only_with_sentinel(wide_model, tmp_path, cell, options, is_retracted):
    update_from_text(wide_model, tmp_path, f"time,a,b\n{LAST_TIME},{cell},20.5\n", **options)
    assert np.isnan(wide_model.read().loc[LAST_TIME, "a"]) == is_retracted
    assert wide_model.last_update == (0, 1, is_retracted, not is_retracted)


def test_padding_in_wide_update_of_one_station_keeps_reading(wide_model, tmp_path):
    update_from_text(wide_model, tmp_path, f"time,a\n{LAST_TIME},NA\n{WIDE.index[60]},20.5\n")
    assert wide_model.last_update == (1, 0, 0, 1)


def test_empty_cell_over_stored_reading_logs_warning(wide_model, caplog):
    wide_model.update(WIDE[59:61].assign(a=np.nan))
    assert "kept 1 stored reading(s)" in caplog.text


def test_retracted_reading_can_be_sent_again(wide_model):
    expected = wide_model.read()
    wide_model.update(WIDE[59:60].assign(a=-999.0)).update(WIDE[59:60])
    assert_frame_equal(wide_model.read(), expected)
    assert wide_model.inspect()["readings"] == expected.size
    assert -999 not in wide_model.check()["value"].tolist()


def test_retraction_leaves_other_readings_of_resampled_step():
    wide = simulate_wide("30min")
    model = sparsesense.fit(wide, resample="1h", kind="level").update(wide[-1:].assign(a=-999.0))
    assert model.read()["a"].iloc[-1] == wide["a"].iloc[-2]


def test_retraction_changes_only_its_quantity():
    rows = LONG.drop(columns="qc").assign(temp=LONG["pm25"] - 25)
    model = sparsesense.fit(rows, quantities="pm25,temp").update(rows[-1:].assign(temp=-999.0))
    missing_counts = model.read().isna().sum(axis=1).groupby("quantity").sum()
    assert missing_counts.to_dict() == {"pm25": 0, "temp": 1}


def test_check_lists_known_sentinel_from_update():
    wide = WIDE.copy()
    wide.iloc[[10, 30, 50, 80, 90], 0] = -200
    model = sparsesense.fit(wide[:HISTORY_STEP_COUNT]).update(wide[HISTORY_STEP_COUNT:])
    assert model.update(wide[70:]).check()["value"].tolist().count(-200) == 5


@pytest.mark.parametrize(("value", "counts"), [(25.0, (0, 1, 0, 0)), (-999.0, (0, 0, 1, 0))])
def test_mobile_correction_replaces_reading_of_its_sensor(bus_model, value, counts):
    corrected = BUSES.copy()
    corrected.loc[corrected.index[-1], "pm25"] = value
    bus_model.update(corrected[-1:])
    assert_frame_equal(bus_model.read(), sparsesense.read(corrected, na=-999, **BUS_OPTIONS))
    assert bus_model.last_update == counts


def test_mobile_correction_survives_save_and_load(bus_model, tmp_path):
    bus_model.save(tmp_path / "model")
    model = sparsesense.update(tmp_path / "model", BUSES[-1:].assign(pm25=25.0))
    assert model.last_update == (0, 1, 0, 0)


def test_unnamed_mobile_sensors_share_cell_and_time():
    rows = BUSES.drop(columns="sensor")
    options = {"cell": "500m", "resample": "1h"}
    model = sparsesense.fit(rows[:-1], **options).update(rows[-1:]).update(rows[-4:])
    assert_frame_equal(model.read(), sparsesense.read(rows, **options))


def test_command_prints_update_counts(wide_model, tmp_path, capsys):
    wide_model.save(tmp_path / "model")
    batch = WIDE[58:62].copy()
    batch.iloc[0] = [-999, 21, 22]
    batch.to_csv(tmp_path / "update.csv")
    assert main(["update", str(tmp_path / "model"), str(tmp_path / "update.csv")]) == 0
    assert "6 added, 2 corrected, 1 retracted, 3 ignored" in capsys.readouterr().out


def build_property_case(layout):
    """Return long rows with sentinel values and empty cells, and their reading options."""
    rng = np.random.default_rng(1)
    rows = BUSES.copy() if layout == "cells" else convert_to_long(simulate_wide("20min"))
    rows.loc[rng.random(len(rows)) < 0.05, "pm25"] = -999
    rows.loc[rng.random(len(rows)) < 0.05, "pm25"] = np.nan
    if layout == "where":
        rows["qc"] = np.where(rng.random(len(rows)) < 0.2, 4, 1)
        rows.loc[rows.index[-1], "qc"] = 1
    if layout == "quantities":
        rows["temp"] = rng.normal(size=len(rows)).round(1)
    options = {
        "long": {},
        "wide": {},
        "where": {"where": "qc=1"},
        "means": {"resample": "1h"},
        "sums": {"resample": "1h", "kind": "amount"},
        "quantities": {"quantities": "pm25,temp"},
        "cells": BUS_OPTIONS,
    }
    return rows, options[layout]


@pytest.mark.parametrize(
    "layout", ["long", "wide", "where", "means", "sums", "quantities", "cells"]
)
def test_any_split_order_and_repetition_equals_one_read(layout):
    def format_rows(subset):
        if layout == "wide":
            return subset.pivot_table(index="time", columns="station", values="pm25", dropna=False)
        return subset

    rows, options = build_property_case(layout)
    history_length = len(rows) // 2
    fitted_model = sparsesense.fit(format_rows(rows[:history_length]), **options)
    expected = sparsesense.read(format_rows(rows), **options)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        # Batches overlap the history, and a third of their rows are sent twice.
        pending = np.arange(history_length - 20, len(rows))
        pending = rng.permutation(np.r_[pending, rng.choice(pending, len(pending) // 3)])
        split_count = rng.integers(1, 12)
        batches = np.split(
            pending, np.sort(rng.choice(np.arange(1, len(pending)), split_count, False))
        )
        model = deepcopy(fitted_model)
        for batch in [*batches, batches[0]]:
            model.update(format_rows(rows.iloc[batch]))
        assert_frame_equal(model.read(), expected)


def test_overlapping_files_do_not_weight_resampled_mean():
    rows = convert_to_long(simulate_wide("20min"))
    overlapping = pd.concat([rows[:100], rows[80:]])
    expected = sparsesense.read(rows, resample="1h")
    assert_frame_equal(sparsesense.read(overlapping, resample="1h"), expected)


def test_update_treats_new_sentinel_as_missing_in_resampled_step():
    wide = WIDE.copy()
    wide.iloc[90, 0] = -999
    model = sparsesense.fit(wide[:80], resample="2h", kind="level").update(wide[80:])
    assert model.read().iloc[45, 0] == pytest.approx(wide.iloc[91, 0])


def test_update_rejects_isolated_last_timestamp(wide_model):
    times = [WIDE.index[60], WIDE.index[61] + pd.Timedelta(days=90)]
    with pytest.raises(InputError, match="steps after the previous timestamp"):
        wide_model.update(WIDE[60:62].set_axis(pd.Index(times, name="time")))
