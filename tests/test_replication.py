"""The replication's networks, its experiment, and its verdicts."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
import yaml

from sparsesense.config.poster import Poster
from sparsesense.config.replication import Replication
from sparsesense.datasets import download, melbourne, rivers
from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.subnetwork import select_subnetwork
from sparsesense.panel import Panel, to_cartesian_km
from sparsesense.pipeline.replication import NetworkStudy, evaluate_replication
from sparsesense.report.studies.catalogue import read_claims
from sparsesense.report.studies.replication import plot_effects

ROOT = Path(__file__).parents[1]
SETTINGS = Replication(
    **yaml.safe_load((ROOT / "config/replication.yaml").read_bytes())["replication"]
)
CLAIMS = [claim for claim in read_claims(ROOT / "config") if claim.id in SETTINGS.claims]
BOOTSTRAP = Bootstrap(resamples=50, level=0.95, seed=0)


def test_select_subnetwork_keeps_last_rows_of_central_stations():
    coordinates = np.array([[100.0, 0], [3, 0], [-9, 0], [1, 0], [2, 0]])
    panel = Panel(np.arange(20.0).reshape(4, 5), np.arange(4), tuple("abcde"), coordinates)
    actual = select_subnetwork(panel, step_count=2, max_stations=3)
    assert actual.stations == ("b", "d", "e")
    assert actual.values.tolist() == [[11, 13, 14], [16, 18, 19]]


def test_select_subnetwork_without_limits_keeps_everything(city):
    np.testing.assert_array_equal(select_subnetwork(city, None, None).values, city.values)


def test_melbourne_load_reads_day_first_and_locates_approach_at_zero(tmp_path):
    (tmp_path / melbourne.COUNTS.name).write_text(
        "SCATS Number,NB_LATITUDE,NB_LONGITUDE,VR Internal Loc,Start Time,0:00,0:15,,\n"
        "0007,-37,145,1,1/10/2006,1,2,,\n"
        "0007,-37,145,1,2/10/2006,3,4,,\n"
        "0007,0,0,3,2/10/2006,5,6,,\n"
        "0009,-38,146,1,1/10/2006,7,8,,\n"
    )
    panel = melbourne.load(tmp_path, "vehicles")
    assert panel.stations == ("7-1", "7-3", "9-1")
    assert panel.times[-1] == np.datetime64("2006-10-02T00:15")
    expected = [[1, np.nan, 7], [2, np.nan, 8], [3, 5, np.nan], [4, 6, np.nan]]
    np.testing.assert_array_equal(panel.values[[0, 1, 96, 97]], expected)
    np.testing.assert_array_equal(panel.coordinates[1], panel.coordinates[0])


def test_rivers_load_reads_runoff_weather_and_outlet(tmp_path, monkeypatch):
    monkeypatch.setattr(rivers, "CHECKSUMS", {"A1": ""})
    columns = {"Date": [0.0, 86400], "Ptot": [1.0, 2], "Temp": [3.0, 4], "Qmmd": [5, np.nan]}
    outlet = {"X": np.array([7.0]), "Y": np.array([48.0])}
    catchment = {"Meta": {"Coor": outlet}, "TS": pd.DataFrame(columns)}
    rdata.write_rda(tmp_path / "A1.rda", {"A1": catchment})
    panel = rivers.load(tmp_path, "runoff")
    assert panel.times[1] == np.datetime64("1970-01-02")
    np.testing.assert_array_equal(panel.values, [[5], [np.nan]])
    assert panel.covariates[:, 0].tolist() == [[1, 3], [2, 4]]
    np.testing.assert_allclose(panel.coordinates, to_cartesian_km([48], [7]))


@pytest.mark.parametrize(
    ("dataset", "shape", "missing_fraction"),
    [(melbourne, (2976, 140), 0.034), (rivers, (7305, 19), 0.009)],
)
def test_real_network_matches_known_statistics(mirror, dataset, shape, missing_fraction):
    directory = mirror / dataset.__name__.rpartition(".")[2]
    for file in dataset.FILES:
        download.read_verified_file(file, directory)
    panel = dataset.load(directory, dataset.VARIABLES[0])
    assert panel.values.shape == shape
    assert 1 - panel.observed.mean() == pytest.approx(missing_fraction, abs=5e-4)
    with np.errstate(invalid="raise"):
        assert np.nanmin(panel.values - 1) == pytest.approx(-1, abs=0.1)


def test_experiment_tunes_both_sources_of_weights_on_same_grid():
    poster = Poster(**yaml.safe_load((ROOT / "config/poster.yaml").read_bytes())["poster"])
    experiment = SETTINGS.build_experiment(poster, SETTINGS.build_dataset(SETTINGS.networks[0]))
    topics, distance = experiment.variants["dsar"], experiment.variants["dsar distance"]
    assert distance.grid == topics.grid == SETTINGS.grids["dsar"]
    assert distance.settings == topics.settings | {"weights": "distance"}


def write_errors(directory, study, errors):
    """Write a study's errors, in which each method's error in `errors` doubles with each case."""
    rows = []
    for (method, error), case, block in product(errors.items(), (1, 2), range(6)):
        row = {"seed": 0, "n": 1, "block": block, "squares": (error * case) ** 2}
        if study == "forecasting":
            rows.append(row | {"horizon": 1, "sparsity": (case - 1) / 2, "method": method})
        elif study == "allocation":
            rows.append(row | {"forecaster": "dsar", "strategy": method, "k": case})
        else:
            row |= {"variable": "level", "missing_rate": 0.5, "episode": block, "round": case}
            rows.append(row | {"method": method, "error": error * case})
    path = directory / f"{study}.parquet"
    pd.DataFrame(rows).to_parquet(path)
    return NetworkStudy("Harbour", "harbour", study, [str(path)], None, block_episodes=1)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("errors")
    errors = {
        "forecasting": {"dsar": 100, "dsar distance": 100.5, "kalman": 125}
        | {"starmax": 110, "arima": 120, "svr": 130, "kkf": 140},
        "allocation": {"ewiem": 100, "random": 90, "static": 150, "coverage": 120, "variance": 60},
        "intel": {"hybrid_tuned": 100, "ake": 130, "temporal": 100, "kalman": 80},
    }
    studies = [write_errors(directory, study, values) for study, values in errors.items()]
    studies.append(NetworkStudy("Moon", "moon", "allocation", [], None, 1))
    return evaluate_replication(studies, CLAIMS, SETTINGS, ["ake"], BOOTSTRAP, smallest_effect=1)


def test_replication_judges_each_claim_on_each_network(tables):
    actual = tables.findings[["claim", "network", "verdict", "effect"]].round(6).fillna(0)
    assert actual.to_numpy().tolist() == [
        ["D1", "Harbour", "reproduced", 10],
        ["D2", "Harbour", "reproduced", 100],
        ["D5", "Harbour", "not reproduced", -10],
        ["D5", "Moon", "not run", 0],
        ["D6", "Harbour", "not reproduced", 0.5],
        ["H4", "Harbour", "reproduced", 30],
        ["H5", "Harbour", "reproduced", 100],
    ]


def test_our_methods_face_paper_method_and_its_rivals(tables):
    actual = tables.our_findings[["claim", "method", "effect"]].round(6)
    assert actual.to_numpy().tolist() == [
        ["D1", "kalman", -20],
        ["D5", "variance", 50],
        ["H4", "kalman", 25],
    ]


def test_error_table_has_both_sources_of_weights_and_our_method(tables):
    errors = tables.errors.set_index(["case", "method"])["error"]
    assert errors["horizon 1, sparsity 0.5", "dsar distance"] == pytest.approx(201)
    assert errors["k = 2", "variance"] == pytest.approx(120)


def test_forest_plot_shows_effects_and_unavailable_network(tables):
    figure = plot_effects(tables.findings, tables.our_findings, {"D5": "EWIEM wins"}, 1)
    axes = figure.axes[0]
    assert [line.get_xdata()[0] for line in axes.lines] == pytest.approx([0, 1, -10, 50])
    assert [text.get_text() for text in axes.texts] == ["not run"]


def test_reference_has_main_verdict_on_own_data_of_paper():
    claims = pd.read_csv(ROOT / "results/reference/claims.csv").set_index("id")
    table = pd.read_csv(ROOT / "results/reference/tables/replication.csv")
    table = table.set_index(["claim", "network"])
    titles = {network.paper: network.title for network in SETTINGS.networks}
    for claim_id in SETTINGS.claims:
        row = table.loc[claim_id, titles["poster" if claim_id.startswith("D") else "hybrid"]]
        assert row.tolist() == claims.loc[claim_id, row.index].tolist()
