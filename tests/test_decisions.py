"""A person accepts or rejects readings in a table, which a saved model keeps."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from simulations import simulate_levels

import sparsesense
from sparsesense import InputError
from sparsesense.cli import main

HEADER = "station,start,end,decision,reason\n"
OFFSET_ROWS = slice(100, 130)  # from 2023-03-05 04:00 to 2023-03-06 09:00
OFFSET_SPAN = "b,2023-03-05 04:00,2023-03-06 09:00"


def simulate_offset():
    readings = simulate_levels()
    readings.iloc[OFFSET_ROWS, 1] += 1
    return readings


@pytest.fixture(scope="module")
def model():
    return sparsesense.fit(simulate_offset(), kind="positive")


@pytest.fixture
def write_decisions(tmp_path):
    def write(rows, header=HEADER):
        path = tmp_path / "decisions.csv"
        path.write_text(f"{header}{rows}\n")
        return path

    return write


def fill_decided(readings, decisions, **options):
    table = sparsesense.fill(readings, method="linear", decisions=decisions, **options)
    return table[table["decision"].notna()]


def test_accepted_readings_are_observed(model, write_decisions):
    decisions = write_decisions(f"{OFFSET_SPAN},accept,dam release")
    decided = fill_decided(model, decisions)
    assert decided["value"].tolist() == simulate_offset()["b"].iloc[OFFSET_ROWS].tolist()
    assert set(decided["status"]) == {"observed"}
    assert sparsesense.check(model, decisions=decisions).empty


def test_rejected_readings_are_filled_and_accounted_for(model, write_decisions):
    decided = fill_decided(model, write_decisions(f"{OFFSET_SPAN},reject,ice"))
    assert decided["original_value"].tolist() == simulate_offset()["b"].iloc[OFFSET_ROWS].tolist()
    assert decided["value"].max() < 2.6 < decided["original_value"].max()
    texts = decided[["status", "fault", "decision", "reason"]].drop_duplicates()
    assert texts.to_numpy().tolist() == [["filled", "offset", "reject", "ice"]]


def test_rejected_readings_equal_gaps(write_decisions):
    readings = simulate_levels()
    decisions = write_decisions("c,2023-03-10,2023-03-11,reject,")
    actual = sparsesense.fill(readings, method="kalman", decisions=decisions)
    readings.loc["2023-03-10":"2023-03-11", "c"] = np.nan
    columns = ["value", "lower", "upper", "status"]
    assert_frame_equal(actual[columns], sparsesense.fill(readings, method="kalman")[columns])


def test_rejected_resampled_sum_is_estimated(write_decisions):
    readings = simulate_offset()
    decisions = write_decisions("b,2023-03-05 10:30,2023-03-05 11:00,reject,")
    (day,) = fill_decided(readings, decisions, kind="amount", resample="1d").itertuples()
    assert day.status == "filled"
    assert day.value < day.original_value - 5


def test_rejecting_whole_station_leaves_it_missing(write_decisions):
    decided = fill_decided(simulate_levels(), write_decisions("e,,,reject,never calibrated"))
    assert decided["status"].tolist() == ["missing"] * 400


def test_decisions_do_not_change_given_model(model, write_decisions):
    sparsesense.fill(model, method="linear", decisions=write_decisions(f"{OFFSET_SPAN},accept,"))
    assert len(model.check()) == 30


def test_later_row_overrides_earlier(model, write_decisions):
    rows = f"{OFFSET_SPAN},reject,\nb,2023-03-06,2023-03-06 09:00,accept,"
    decided = fill_decided(model, write_decisions(rows))
    assert decided["decision"].tolist() == ["reject"] * 20 + ["accept"] * 10


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Station;Start;End;Decision\n", "b;05.03.2023 04:00;06.03.2023 09:00; Reject \n;;;"),
        (f"Review of March\n\n{HEADER}", "b,2023-03-05T04:00:00,6 Mar 2023 9:00 AM,rejected,"),
        (HEADER, f"a,soon,later,,undecided\n{OFFSET_SPAN},REJECT,"),
    ],
)
def test_saved_variants_give_same_decision(model, write_decisions, header, rows):
    decided = fill_decided(model, write_decisions(rows, header))
    assert decided["time"].tolist() == simulate_offset().index[OFFSET_ROWS].tolist()


def test_clock_times_follow_zone_of_readings():
    readings = simulate_levels().tz_localize("Asia/Kolkata")
    decisions = pd.DataFrame(
        {
            "station": ["a", "b"],
            "start": ["2023-03-05 06:00", "2023-03-05T00:30Z"],
            "end": ["2023-03-05 06:00", "2023-03-05T00:30Z"],
            "decision": "reject",
        }
    )
    times = fill_decided(readings, decisions)["time"]
    assert times.tolist() == [pd.Timestamp("2023-03-05 06:00+05:30")] * 2


def test_quantity_column_limits_decision(write_decisions):
    levels = simulate_levels().stack()
    readings = pd.DataFrame({"level": levels, "temp": 9 - levels}).reset_index()
    decisions = write_decisions(f"{OFFSET_SPAN},reject,,temp", f"{HEADER.strip()},quantity\n")
    decided = fill_decided(readings, decisions, quantities="level,temp")
    assert decided["quantity"].tolist() == ["temp"] * 30


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("z,2023-03-05,2023-03-06,reject,", "row 3: no station 'z'"),
        ("a,2023-03-05,2023-03-06,maybe,", "row 3: a decision is accept, reject or empty"),
        ("a,yesterday,2023-03-06,reject,", "row 3: 'yesterday' is not a time"),
        ("a,2023-03-07,2023-03-06,reject,", "row 3: the end, 2023-03-06, is before"),
        ("a,2023-03-05 00:00Z,,reject,", "row 3: the readings have no time zone"),
        ('a,,,reject,"unclosed\nb,,,accept,', "row 3: check the quotes"),
        ("a,2023-03,2023-03,reject,", "row 3: '2023-03' is not a"),
        ("a,03/05/2023,03/06/2023,reject,", "ambiguous.*YYYY-MM-DD"),
    ],
)
def test_bad_row_is_named(model, write_decisions, row, message):
    with pytest.raises(InputError, match=f"decisions.csv.*{message}"):
        sparsesense.check(model, decisions=write_decisions(f"{OFFSET_SPAN},accept,\n{row}"))


def test_missing_column_is_named(model, write_decisions):
    with pytest.raises(InputError, match="needs the columns station, start, end, decision"):
        sparsesense.check(model, decisions=write_decisions(OFFSET_SPAN, "station,start,end\n"))


@pytest.fixture(scope="module")
def reviewed_directory(model, tmp_path_factory):
    """A model that has stored the edited output of `check --events`, and was then fitted again."""
    directory = tmp_path_factory.mktemp("review")
    with chdir(directory):
        model.save("river.model")
        assert main(["check", "river.model", "--events", "events.csv"]) == 0
        events = pd.read_csv("events.csv").assign(decision="reject", reason='=1+1, "ice"')
        events.to_csv("events.csv", index=False)
        for command in (
            "update river.model --decisions events.csv",
            "fit river.model -o river.model",
            "fill river.model -o filled.csv --method linear",
            "fill river.model -o filled.nc --method linear",
        ):
            assert main(command.split()) == 0
    return directory


def test_events_file_has_row_for_each_segment(reviewed_directory):
    events = pd.read_csv(reviewed_directory / "events.csv")
    assert events[["station", "start", "end", "fault"]].to_numpy().tolist() == [
        ["b", "2023-03-05 04:00:00", "2023-03-06 09:00:00", "offset"]
    ]


def test_saved_model_keeps_decisions_and_escapes_reason(reviewed_directory):
    rejected = pd.read_csv(reviewed_directory / "filled.csv").query("decision == 'reject'")
    assert rejected["reason"].tolist() == ['\'=1+1, "ice"'] * 30


def test_netcdf_output_has_decisions(reviewed_directory):
    xarray = pytest.importorskip("xarray")
    with xarray.open_dataset(reviewed_directory / "filled.nc") as dataset:
        assert (dataset["decision"] == "reject").sum() == 30


def test_check_does_not_overwrite_decisions(reviewed_directory, capsys):
    with chdir(reviewed_directory):
        assert main(["check", "river.model", "--events", "events.csv"]) == 1
    assert "holds decisions" in capsys.readouterr().err


def test_empty_events_file_is_valid_decisions(tmp_path):
    sparsesense.check(simulate_levels(), events=tmp_path / "events.csv")
    assert fill_decided(simulate_levels(), tmp_path / "events.csv").empty


def test_event_at_midnight_covers_only_its_reading(tmp_path):
    readings = simulate_levels()
    readings.iloc[48, 0] += 4
    sparsesense.check(readings, events=tmp_path / "events.csv")
    events = pd.read_csv(tmp_path / "events.csv").assign(decision="reject")
    assert len(fill_decided(readings, events)) == 1
    assert len(fill_decided(readings, events.astype({"end": "datetime64[us]"}))) == 1


def test_station_that_is_rejected_whole_has_no_forecast(model, write_decisions):
    table = sparsesense.forecast(model, 1, decisions=write_decisions("e,,,reject,"))
    assert table["status"].tolist() == ["forecast"] * 4 + ["missing"]


def test_decision_covers_reading_that_was_moved_to_its_step(write_decisions):
    readings = simulate_levels()
    readings.index += pd.to_timedelta(np.where(np.arange(400) == 102, 47, 0), "s")
    decisions = write_decisions("a,2023-03-05 06:00:47,2023-03-05 06:00:47,reject,")
    assert fill_decided(readings, decisions)["time"].tolist() == [pd.Timestamp("2023-03-05 06:00")]


@pytest.mark.parametrize(
    ("span", "options", "expected"),
    [
        ("2023-03-05 04,2023-03-05 06", {}, ["2023-03-05 04:00", "2023-03-05 06:00"]),
        ("2023-03-05,2023-03-05", {"time_label": "end"}, ["2023-03-05 01:00", "2023-03-06"]),
    ],
)
def test_span_has_expected_ends(write_decisions, span, options, expected):
    times = fill_decided(simulate_levels(), write_decisions(f"a,{span},reject,"), **options)["time"]
    assert times.iloc[[0, -1]].tolist() == list(map(pd.Timestamp, expected))


def test_row_without_reading_gets_warning(model, write_decisions, caplog):
    sparsesense.read(model, decisions=write_decisions("a,2022-03-05,2022-03-06,reject,"))
    assert "row 2 covers no reading" in caplog.text


def test_check_does_not_overwrite_unreadable_decisions(model, write_decisions):
    path = write_decisions(f'{OFFSET_SPAN},reject,"ice" on the probe')
    with pytest.raises(InputError, match="holds decisions"):
        model.check(events=path)
