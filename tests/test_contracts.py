"""Every registered method satisfies the contracts, and each contract detects a violation."""

from functools import cache

import numpy as np
import pytest

from sparsesense import contracts, registry
from sparsesense.errors import InputError
from sparsesense.forecasters.persistence import Persistence
from sparsesense.gaps import interpolate_gaps
from sparsesense.imputers.last import Last
from sparsesense.imputers.linear import Linear
from sparsesense.strategies.random import Random

TABLES = ("FORECASTERS", "IMPUTERS", "STRATEGIES")


@cache
def get_subject(table, name):
    return contracts.MethodUnderTest(getattr(registry, table), name)


@pytest.mark.parametrize("contract", contracts.CONTRACTS)
@pytest.mark.parametrize(
    ("table", "name"), [(table, name) for table in TABLES for name in getattr(registry, table)]
)
def test_registered_method_satisfies_contract(table, name, contract):
    contract(get_subject(table, name))


class ReadsNextRow(Persistence):
    def update(self, readings):
        return np.roll(super().update(readings), -1, axis=0)


class ReadsFutureCovariates(Persistence):
    def update(self, readings):
        covariate_mean = 0 if readings.covariates is None else readings.covariates.mean()
        return super().update(readings) + covariate_mean


class ResetsStateOnUpdate(Persistence):
    def update(self, readings):
        self.causal_fill.latest_values[:] = 0
        return super().update(readings)


class IgnoresSeed(Persistence):
    def update(self, readings):
        return super().update(readings) + np.random.default_rng().random()


class ReturnsOneHorizon(Persistence):
    def update(self, readings):
        return super().update(readings)[:, :1]


class InterpolatesFromFuture(Last):
    def fill(self, panel):
        return interpolate_gaps(panel.values, self.means)


class CachesReadings(Last):
    def fill(self, panel):
        first_values = vars(self).setdefault("first_values", panel.values)
        return super().fill(panel.with_values(np.where(panel.observed, panel.values, first_values)))


class RoundsReadings(Last):
    def fill(self, panel):
        return super().fill(panel).round()


class LeavesGaps(Last):
    def fill(self, panel):
        return panel.values


class ModifiesInput(Persistence):
    def update(self, readings):
        readings.values[:] = super().update(readings)[:, 0]
        return super().update(readings)


class SelectsTooMany(Random):
    def choose(self, k, forecast):
        return super().choose(k + 1, forecast)


class ReadsBeyondHistoryView(Random):
    def fit(self, history):
        super().fit(history)
        self.rng = np.random.default_rng(int(np.nansum(np.abs(history.values.base))))


@pytest.mark.parametrize(
    ("method_class", "message"),
    [
        (ReadsNextRow, "later readings change"),
        (ReadsFutureCovariates, "later readings change"),
        (InterpolatesFromFuture, "later readings change"),
        (ReadsBeyondHistoryView, "later readings change"),
        (ResetsStateOnUpdate, "batched"),
        (CachesReadings, "affects the next"),
        (IgnoresSeed, "same seed give different output"),
        (ModifiesInput, "modifies its input"),
        (ReturnsOneHorizon, "shape"),
        (RoundsReadings, "changes readings"),
        (LeavesGaps, "not finite"),
        (SelectsTooMany, "distinct stations"),
    ],
)
def test_check_detects_violation(method_class, message):
    with pytest.raises(contracts.ContractViolationError, match=message):
        contracts.check(method_class())


def test_check_allows_declared_noncausal_imputer():
    assert contracts.check(Linear()) is None


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("kalman", {"oder": 2}, "settings of kalman: oder: unknown key"),
        ("no_such_module:Method", {}, "No module named 'no_such_module'"),
        ("json:JSONDecoder", {}, "not a subclass of sparsesense.methods.Imputer"),
        ("sparsesense.methods:Imputer", {}, "does not implement fill, fit"),
    ],
)
def test_registry_explains_invalid_method(name, settings, message):
    with pytest.raises(InputError, match=message):
        registry.imputer(name, **settings)
