"""External methods work in the commands, and no study passes them a reading that it scores."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsesense
from sparsesense.api.functions import open_model
from sparsesense.cli import main
from sparsesense.evaluation import benchmark
from sparsesense.evaluation.allocation import run_allocation
from sparsesense.forecasters.persistence import Persistence
from sparsesense.imputers.last import Last
from sparsesense.model.estimates import EstimateOptions
from sparsesense.papers.hybrid.settings import Episodes
from sparsesense.papers.hybrid.studies import intel
from sparsesense.strategies.random import Random

MODULE_SOURCE = """
import numpy as np
from sparsesense.methods import Forecaster, Imputer

class ConstantImputer(Imputer):
    def fit(self, history): pass
    def fill(self, panel): return np.nan_to_num(panel.values, nan=7)

class ConstantForecaster(Forecaster):
    def fit(self, history): pass
    def update(self, readings):
        return np.full((len(readings), len(self.horizons), len(readings.stations)), 8.0)

class IncompleteImputer(ConstantImputer):
    def fill(self, panel): return panel.values
"""


IMPUTER_NAME = "external:ConstantImputer"
FORECASTER_NAME = "external:ConstantForecaster"


@pytest.fixture
def readings(city, tmp_path, monkeypatch):
    """A frame with a gap, also saved as in.csv beside external.py in the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("external.py").write_text(MODULE_SOURCE)
    frame = pd.DataFrame(city.values, city.times, list("abcdef"))[:150].copy()
    frame.iloc[20:25, 0] = np.nan
    frame.to_csv("in.csv")
    yield frame
    sys.modules.pop("external", None)


@pytest.fixture
def external_module(readings, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return import_module("external")


def test_fill_command_uses_external_imputer(readings):
    assert main(f"fill in.csv -o out.csv --method {IMPUTER_NAME}".split()) == 0
    assert set(pd.read_csv("out.csv").query("status == 'filled'")["value"]) == {7}


def test_forecast_command_uses_external_forecaster(readings):
    assert main(f"forecast in.csv -o out.csv --horizon 3 --method {FORECASTER_NAME}".split()) == 0
    assert set(pd.read_csv("out.csv")["value"]) == {8}


def test_benchmark_command_scores_extra_methods(readings):
    methods = {"fill_by_method": IMPUTER_NAME, "forecast": FORECASTER_NAME, "allocation": "static"}
    flags = [f"--method={name}" for name in methods.values()]
    assert main(["benchmark", "in.csv", "-o", "out", *flags]) == 0
    for table, name in methods.items():
        assert name in set(pd.read_csv(f"out/{table}.csv")["method"])


def test_fill_command_rejects_imputer_that_leaves_gaps(readings, capsys):
    assert main(["fill", "in.csv", "-o", "out.csv", "--method", "external:IncompleteImputer"]) == 1
    assert "did not return a finite value" in capsys.readouterr().err


def test_fill_calibrates_imputer_instance(readings, external_module):
    filled = sparsesense.fill(readings, method=external_module.ConstantImputer())
    assert filled.attrs["expected_mae"]["ConstantImputer"] > 20


def test_forecast_uses_forecaster_instance(readings, external_module):
    method = external_module.ConstantForecaster()
    assert (sparsesense.forecast(readings, 2, method=method, wide=True) == 8).all(axis=None)


def test_forecast_rejects_imputer_instance(readings, external_module):
    with pytest.raises(sparsesense.InputError, match="nor an instance of Forecaster"):
        sparsesense.forecast(readings, 2, method=external_module.ConstantImputer())


@pytest.fixture
def spy():
    """An imputer and a forecaster that record their input, and a query of the recorded values."""
    received = []

    def record_buffer(panel):
        base = panel.values if panel.values.base is None else panel.values.base
        received.append(np.ravel(base).copy())

    class SpyImputer(Last):
        def fit(self, history):
            received.append(history.values.ravel().copy())
            super().fit(history)

        def fill(self, panel):
            record_buffer(panel)
            return super().fill(panel)

    class SpyForecaster(Persistence):
        def update(self, readings):
            received.append(readings.values.ravel().copy())
            return super().update(readings)

    return SpyImputer(), SpyForecaster(), lambda values: np.isin(values, np.concatenate(received))


def test_benchmark_hides_scored_readings(city, spy):
    imputer, _, was_received = spy
    records = open_model(
        pd.DataFrame(city.values, city.times)[:150], {"trust_all": True}
    )._network.records
    holdout_mask = benchmark.evaluate_filling(
        records, "", EstimateOptions(), [imputer]
    ).holdout_mask
    assert (was_received(city.values[:150]) == city.observed[:150] & ~holdout_mask).all()


def test_intel_episodes_hide_scored_readings(city, spy):
    imputer, _, was_received = spy
    episodes = Episodes(history_steps=100, rounds=10)
    holdout_mask = intel.draw_masks(city, episodes, [0.5], [0])[0, 0]
    scored_count = intel.compute_episode_errors(imputer, city, episodes, {0.5: holdout_mask})[
        "n"
    ].sum()
    assert (city.observed & ~was_received(city.values)).sum() == scored_count > 0


def test_allocation_reveals_only_selected_stations(city, spy):
    _, forecaster, was_received = spy
    list(run_allocation(forecaster, [Random()], city, 400, [2]))
    assert was_received(city.values[400:]).sum(axis=1).max() == 2
