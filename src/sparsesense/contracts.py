"""Check that a method satisfies the contracts of its base class.

python -m sparsesense.contracts package.module:Class
"""

import sys
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, get_type_hints

import numpy as np

from sparsesense import masks, registry
from sparsesense.datasets.simulated_city import simulate
from sparsesense.errors import InputError
from sparsesense.methods import Method
from sparsesense.panel import Array, Panel
from sparsesense.registry import FORECASTERS, IMPUTERS, STRATEGIES

STEP_COUNT = 330
STATION_COUNT = 5
HISTORY_STEPS = 250
FIRST_ALTERED_ROW = 290
HORIZONS = (1, 4)
SELECTED_COUNT = 2


class ContractViolationError(AssertionError):
    """A method violates a contract."""


class MethodUnderTest:
    """A method of the type that `table` lists, given by name or as an instance."""

    def __init__(self, table: dict[str, str], method: str | Method) -> None:
        self.table = table
        self.method = method

    def fit(self, panel: Panel, **settings: Any) -> Any:
        """Return a new instance that is fitted to the history rows of `panel`."""
        settings |= {"horizons": HORIZONS} if self.table is FORECASTERS else {}
        method = registry.resolve_method(self.table, self.method, seed=3, **settings)
        method.fit(panel.rows(0, _count_history_rows(panel)))
        return method

    def compute_output(self, method: Any, panel: Panel, k: int = SELECTED_COUNT) -> Array:
        """Run a fitted `method`. The output's last rows correspond to the last of `panel`."""
        test_panel = panel.rows(_count_history_rows(panel), None)
        if self.table is not STRATEGIES:
            return method.fill(panel) if self.table is IMPUTERS else method.update(test_panel)
        selections = []
        forecast = np.full(len(panel.stations), 50.0)
        for row in test_panel.values:
            stations = method.choose(k, forecast.copy() if method.reads_forecast else None)
            method.observe(stations, row[stations])
            forecast[stations] = np.nan_to_num(row[stations], nan=50.0)
            selections.append(stations)
        return np.array(selections)

    @cached_property
    def default_fit(self) -> Any:
        """An instance fitted to the default panel. Copy it before running it."""
        return self.fit(_create_panel())


def check_output_validity(subject: MethodUnderTest) -> None:
    """Require finite output of the documented shape, also on degenerate networks."""
    bare = replace(_create_panel(), coordinates=None, covariates=None, covariate_names=())
    values = bare.values - 60
    values[:, 0] = np.nan
    values[:, 1] = 7.0
    values[:, 2] = values[:, 3]
    days = np.datetime64("2020-01-01", "s") + np.arange(STEP_COUNT) * np.timedelta64(1, "D")
    degenerate = replace(bare, values=values, times=days)
    panels = {
        "an ordinary network": _create_panel(),
        "empty, constant, duplicate and negative stations": degenerate,
        "one station": _create_panel().columns(np.array([0])),
        "a short record": _create_panel().rows(0, 40),
    }
    for name, panel in panels.items():
        method = subject.fit(panel)
        station_count = len(panel.stations)
        k = min(3, station_count)
        output = subject.compute_output(method, panel, k)
        _assert_contract(np.isfinite(output).all(), f"the output is not finite on {name}")
        if subject.table is IMPUTERS:
            is_unchanged = (output == panel.values)[panel.observed]
            _assert_contract(is_unchanged.all(), f"`fill` changes readings of {name}")
            scales = method.fill_with_spread(panel)[1][~panel.observed]
            _assert_contract(
                (scales > 0).all(), f"`fill_with_spread` returns a scale ≤ 0 on {name}"
            )
        elif subject.table is FORECASTERS:
            shape = (len(panel) - _count_history_rows(panel), len(HORIZONS), station_count)
            message = f"`update` returns shape {output.shape} instead of {shape} on {name}"
            _assert_contract(output.shape == shape, message)
        else:
            stations = set(range(station_count))
            is_valid = all(len(row) == len(set(row) & stations) == k for row in output)
            _assert_contract(is_valid, f"`choose` does not return {k} distinct stations of {name}")


def check_purity(subject: MethodUnderTest) -> None:
    """Require equal output for equal seeds, and no modification of the input."""
    panel = _create_panel()
    expected = subject.compute_output(deepcopy(subject.default_fit), _create_panel())
    actual = subject.compute_output(subject.fit(panel), panel)
    _assert_contract(
        np.array_equal(actual, expected), "two runs with the same seed give different output"
    )
    is_unchanged = np.array_equal(panel.values, _create_panel().values, equal_nan=True)
    _assert_contract(is_unchanged, "the method modifies its input")


def check_causality(subject: MethodUnderTest) -> None:
    """Require that no output depends on later readings, unless `looks_ahead` is always True."""
    method = subject.default_fit
    settings = {}
    if subject.table is IMPUTERS and method.looks_ahead:
        if get_type_hints(type(method))["looks_ahead"] is not bool:
            return
        settings = {"looks_ahead": False}
        method = subject.fit(_create_panel(), **settings)
    altered = _create_panel()
    future = slice(FIRST_ALTERED_ROW, None)
    altered.values[future] = np.roll(3 * altered.values[future] + 50, 1, axis=1)
    altered.covariates[future] *= -2  # type: ignore[index]
    expected = subject.compute_output(deepcopy(method), _create_panel())
    actual = subject.compute_output(subject.fit(altered, **settings), altered)
    # A strategy selects before a step's readings, so the first altered row must be equal too.
    stop = FIRST_ALTERED_ROW + 1 if subject.table is STRATEGIES else FIRST_ALTERED_ROW
    past = slice(stop - STEP_COUNT)
    _assert_contract(
        np.allclose(expected[past], actual[past], rtol=1e-6), "later readings change the output"
    )


def check_call_independence(subject: MethodUnderTest) -> None:
    """Require that forecasts do not depend on batching, nor a fill on earlier calls."""
    expected = subject.compute_output(deepcopy(subject.default_fit), _create_panel())
    method = deepcopy(subject.default_fit)
    if subject.table is FORECASTERS:
        batches = pairwise([HISTORY_STEPS, 251, 252, 281, 282, STEP_COUNT])
        actual = np.concatenate([method.update(_create_panel().rows(*rows)) for rows in batches])
        _assert_contract(
            np.allclose(actual, expected, rtol=1e-7), "forecasts depend on how rows are batched"
        )
    elif subject.table is IMPUTERS:
        # A method that stored these readings could return them as estimates in the next call.
        method.fill(_create_panel(missing_fraction=0))
        actual = method.fill(_create_panel())
        _assert_contract(np.array_equal(actual, expected), "one call of `fill` affects the next")


CONTRACTS = (check_output_validity, check_purity, check_causality, check_call_independence)


def check(method: str | Method) -> None:
    """Raise `ContractViolationError` for the first contract that `method` violates."""
    for table in registry.find_method_tables(method):
        subject = MethodUnderTest(table, method)
        for contract in CONTRACTS:
            contract(subject)


def _create_panel(missing_fraction: float = 0.3) -> Panel:
    truth = simulate(STEP_COUNT, STATION_COUNT, seed=2)
    return truth.hide(masks.sample_mask("mixed", truth.observed, missing_fraction, seed=0))


def _count_history_rows(panel: Panel) -> int:
    return len(panel) * HISTORY_STEPS // STEP_COUNT


def _assert_contract(condition: object, message: str) -> None:
    if not condition:
        raise ContractViolationError(message)


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        try:
            check(name)
        except (ContractViolationError, InputError) as error:
            sys.exit(f"{name}: {error}")
        print(f"{name} satisfies every contract")
