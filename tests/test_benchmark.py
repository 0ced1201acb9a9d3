"""The scores, findings and page of the `benchmark` command."""

import io
from contextlib import redirect_stdout
from shutil import copytree

import numpy as np
import pandas as pd
import pytest

import sparsesense
from sparsesense.api.functions import open_model
from sparsesense.cli import main
from sparsesense.evaluation import benchmark as study
from sparsesense.model.estimates import EstimateOptions
from sparsesense.report import page
from sparsesense.report.commands import benchmark

MARKUP = "<script>alert(1)</script> $x^$"


def test_page_escapes_every_block_type():
    table = pd.DataFrame({MARKUP: [MARKUP]})
    blocks = [
        MARKUP,
        page.Note(MARKUP, [MARKUP]),
        page.Command(MARKUP),
        page.Table(table, MARKUP, badge_column=MARKUP),
        page.Picture(b"", f'">{MARKUP}', MARKUP),
    ]
    html = page.render_page(MARKUP, blocks, [page.Section(MARKUP, blocks)])
    assert "<script" not in html
    assert html.count("&lt;script&gt;") > 2 * len(blocks)


@pytest.fixture
def errors():
    values = np.random.default_rng(0).standard_normal((300, 2))
    values[::3] = np.nan
    return values


def test_compare_errors_ignores_unscored_cells(errors):
    table = study.compare_errors({"linear": errors}, "linear", 1)
    assert table["mae"][0] == pytest.approx(np.nanmean(np.abs(errors)))
    assert table["n"][0] == 400


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        (0.5, "ours beats linear by 50%"),
        (2, "ours is worse than linear"),
        (1, "ours does not differ significantly"),
    ],
)
def test_comparison_names_significant_winner(errors, factor, expected):
    table = study.compare_errors({"linear": errors, "ours": factor * errors}, "linear", 1)
    assert expected in benchmark.describe_comparison(table.iloc[1], "linear")


@pytest.mark.parametrize("factor", [0.5, 2, 1])
def test_comparison_names_no_winner_with_few_blocks(errors, factor):
    table = study.compare_errors({"linear": errors, "ours": factor * errors}, "linear", 50)
    assert "too short to compare" in benchmark.describe_comparison(table.iloc[1], "linear")


def sample_records(panel, **options):
    frame = pd.DataFrame(panel.values, panel.times, panel.stations)
    return study.sample_records(open_model(frame, options)._network.quantities)


def test_backtest_aligns_forecasts_with_truth(city):
    ramp = city.with_values(np.arange(480.0)[:, None] + np.zeros(6))
    result = study.evaluate_forecasting(sample_records(ramp, kind="level"), "", EstimateOptions())
    mae = result.by_horizon.pivot(index="horizon", columns="method", values="mae").round(2)
    assert mae["persistence"].tolist() == list(mae.index) == [1, 6, 12, 24]
    assert set(mae["seasonal_naive"]) == {24}
    assert (mae["auto"] < 0.2 * mae["persistence"]).all()


def test_sample_selects_observed_cells_within_limits(city, monkeypatch):
    monkeypatch.setattr(study, "MAX_STATIONS", 3)
    monkeypatch.setattr(study, "MAX_CELLS", 300)
    values = city.values.copy()
    values[150:] = np.nan
    values[:, 0] = np.nan
    sample = sample_records(city.with_values(values))[""].panel
    assert sample.values.shape == (100, 3)
    assert sample.observed.mean() > 0.9


def run_benchmark(panel, output_directory):
    """Run the command on three stations with names that need escaping, and return its output."""
    input_path = output_directory.with_name("in.csv")
    pd.DataFrame(panel.values[:, :3], panel.times, [MARKUP, "=1+1", "c"]).to_csv(input_path)
    with redirect_stdout(io.StringIO()) as output:
        assert main(["benchmark", str(input_path), "-o", str(output_directory)]) == 0
    return output.getvalue()


@pytest.fixture(scope="module")
def output_directory(city, tmp_path_factory):
    directory = tmp_path_factory.mktemp("benchmark") / "out"
    run_benchmark(city.rows(0, 240), directory)
    return directory


def test_benchmark_page_embeds_all_figures(output_directory):
    assert (output_directory / "report.html").read_text("utf-8").count("<img") == 6


def test_benchmark_escapes_station_names(output_directory):
    assert "<script" not in (output_directory / "report.html").read_text("utf-8")
    assert pd.read_csv(output_directory / "stations.csv")["station"][1] == "'=1+1"


def test_benchmark_ranks_kalman_above_linear(output_directory):
    scores = pd.read_csv(output_directory / "fill_by_method.csv", index_col="method")
    assert 0 < scores.loc["kalman", "mae"] < scores.loc["linear", "mae"]


def test_benchmark_scores_both_strategies(output_directory):
    assert set(pd.read_csv(output_directory / "allocation.csv")["method"]) == {"random", "variance"}


def test_benchmark_skips_each_task_on_short_data(city, tmp_path):
    assert run_benchmark(city.rows(0, 6), tmp_path / "out").count("too short") == 3


def test_benchmark_removes_stale_tables(city, output_directory, tmp_path):
    directory = copytree(output_directory, tmp_path / "out")
    run_benchmark(city.rows(0, 6), directory)
    assert sorted(path.name for path in directory.iterdir()) == ["report.html", "stations.csv"]


def test_benchmark_keeps_previous_output_on_write_error(city, tmp_path, monkeypatch):
    def raise_disk_full(table):
        raise OSError(28, "No space left on device")

    contents = {tmp_path / name: name for name in ("report.html", "forecast.csv", "notes.txt")}
    for path, text in contents.items():
        path.write_text(text)
    monkeypatch.setattr(benchmark, "format_csv", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        sparsesense.benchmark(pd.DataFrame(city.values, city.times)[:6], tmp_path)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == contents


def test_benchmark_skips_station_selection_for_directions(tmp_path):
    degrees = np.random.default_rng(0).normal(0, 10, (120, 3)).cumsum(axis=0) % 360
    frame = pd.DataFrame(degrees, pd.date_range("2024-01-01", periods=120, freq="h"))
    findings = sparsesense.benchmark(frame, tmp_path, kind="angle")
    assert "Station selection is not tested for directions." in findings
    assert not (tmp_path / "allocation.csv").exists()
