"""Series are read as stations only if they are plausibly one quantity."""

import numpy as np
import pandas as pd
import pytest

import sparsesense
from sparsesense.errors import AmbiguousInputError

TIMES = pd.date_range("2024-05-01", periods=200, freq="h", name="time")
NAMES = ["north", "south", "east", "quay", "mill", "park"]


def simulate_network(seed, station_count=3, shared_weight=0.4):
    """Return positive series near 1 that share a random walk."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(len(TIMES), 1)).cumsum(axis=0)
    shared = (shared - shared.mean()) / shared.std()
    values = np.exp(shared_weight * shared + 0.15 * rng.normal(size=(len(TIMES), station_count)))
    return pd.DataFrame(values.round(2), TIMES, NAMES[:station_count])


def read_with_first_suggestion(data, cause, **options):
    with pytest.raises(AmbiguousInputError, match=cause) as error:
        sparsesense.read(data, **options)
    return sparsesense.read(data, **options | dict(error.value.suggestions[0].options))


@pytest.mark.parametrize("names", [NAMES[:3], ["S1", "S2", "S3"]])
@pytest.mark.parametrize(
    "column",
    [
        1 + (np.arange(200) % 17 == 0),
        np.arange(200) * 7 % 4,
        (900 + 5 * np.sin(np.arange(200))).round(1),
        np.maximum(700 * np.sin(np.arange(200) * np.pi / 12), 0).round(),
    ],
    ids=["binary flag", "flag of four codes", "distant range", "overlapping range"],
)
def test_unrelated_column_raises_with_option_that_ignores_it(names, column):
    expected = simulate_network(0).set_axis(names, axis="columns")
    actual = read_with_first_suggestion(expected.assign(zz=column), "'zz' .* different quantities")
    assert list(actual) == names
    np.testing.assert_array_equal(actual, expected)


def test_many_unrelated_quantities_raise_with_option_that_selects_one():
    rng = np.random.default_rng(0)
    columns = {}
    for _ in range(70):
        name = "".join(rng.choice(list("BFGJKVXZ"), 5))
        columns[name] = 10 ** rng.uniform(-1, 3) * (rng.uniform(0, 9) + rng.normal(size=200))
        columns[f"{name}_QC"] = np.ones(200) - (rng.random(200) < 0.1) * rng.random(200)
    frame = pd.DataFrame(columns, TIMES)
    name = frame.columns[0]
    with pytest.raises(AmbiguousInputError, match=f"--value {name}"):
        sparsesense.read(frame)
    actual = read_with_first_suggestion(frame, f"'{name}_QC' marks", value=name)
    np.testing.assert_array_equal(actual[name].dropna(), frame[name][frame[f"{name}_QC"] == 1])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "transform",
    [
        lambda frame: frame * [1, 5, 25, 100, 400, 2000],
        lambda frame: (frame * [1, 2, 3, 4, 6, 9]).round(),
        lambda frame: (frame - 1.5).clip(lower=0) * [1, 1, 2, 2, 4, 4],
        lambda frame: 8 * np.log(frame) + [-6, -2, 0, 3, 9, 14],
        lambda frame: frame.assign(mill=0.0, park=55.0),
    ],
    ids=["rivers", "low counts", "rain", "temperatures", "constant stations"],
)
def test_one_quantity_needs_no_option(seed, transform):
    assert list(sparsesense.read(transform(simulate_network(seed, 6)))) == NAMES


def test_disjoint_uncorrelated_channels_raise_with_option_that_selects_one():
    wave = np.sin(np.arange(200) / 4)
    frame = pd.DataFrame({"field1": 22 + 3 * wave, "field2": 50 - 9 * wave}, TIMES)
    assert list(read_with_first_suggestion(frame, "different quantities")) == ["field1"]


def test_uncorrelated_series_of_similar_magnitude_need_no_option():
    assert list(sparsesense.read(simulate_network(0, 6, shared_weight=0))) == NAMES


def test_copies_under_unnamed_label_raise_with_option_that_merges_them():
    rows = simulate_network(0).north.rename("value").reset_index()
    copies = pd.concat([rows.assign(process="P1"), rows.assign(process="P1_b")])
    actual = read_with_first_suggestion(copies, "'process' have the same readings")
    np.testing.assert_array_equal(actual, rows[["value"]])


def test_copies_of_named_station_count_once():
    rows = simulate_network(0).north.rename("value").reset_index().assign(SamplingPoint="A")
    actual = sparsesense.read(pd.concat([rows.assign(process="P1"), rows.assign(process="P1_b")]))
    np.testing.assert_array_equal(actual["A"], rows.value)


@pytest.mark.parametrize("value_name", ["temp", "q"])
def test_numbered_stations_raise_with_options_that_name_them(
    read_content, follow_suggestion, value_name
):
    rows = simulate_network(0).set_axis([1, 2, 3], axis="columns").rename_axis(columns="knoten")
    content = rows.stack().rename(value_name).to_csv()
    with pytest.raises(AmbiguousInputError) as error:
        read_content(content)
    record = follow_suggestion(content, error.value.suggestions[0], max_retries=1)
    assert record.panel.stations == ("1", "2", "3")
    np.testing.assert_array_equal(record.panel.values, rows)


def test_other_measurement_is_not_suggested_as_station():
    rows = simulate_network(0).stack().rename("pm25").reset_index("time").reset_index(drop=True)
    rows["humidity"] = np.random.default_rng(0).integers(40, 90, len(rows))
    actual = read_with_first_suggestion(rows, "no column distinguishes", value="pm25")
    np.testing.assert_allclose(actual.pm25, rows.groupby("time").pm25.unique().map(np.mean))
