"""Time the filter and smoother against statsmodels' at its fastest setting, on the same model.

./run python benchmarks/filter_speed.py
"""

import timeit
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from results_page import publish_result
from statsmodels.tsa.statespace import kalman_filter as kf
from statsmodels.tsa.statespace import kalman_smoother as ks
from threadpoolctl import threadpool_limits

from sparsesense.kalman.filtering import run_filter, run_smoother
from sparsesense.report.tables import to_markdown
from sparsesense.statespace.dynamics import Dynamics

SIZES = [(35_064, 12), (4380, 36), (744, 4)]  # steps, stations
SMOOTHER_OUTPUTS = {
    "smooth": ks.SMOOTHER_STATE,
    "smooth with variances": ks.SMOOTHER_STATE | ks.SMOOTHER_STATE_COV,
}
LOW_MEMORY = kf.MEMORY_CONSERVE & ~kf.MEMORY_NO_FILTERED_MEAN


def create_problem(step_count, station_count):
    """Return a model, readings with 30% missing, and an initial state."""
    rng = np.random.default_rng(0)
    identity = np.eye(station_count)
    lag_matrices = 0.7 * identity + rng.normal(0, 0.1 / np.sqrt(station_count), identity.shape)
    cov = 0.5 + 0.5 * identity
    process_covs = np.array([cov, 0.05 * cov])
    dynamics = Dynamics(lag_matrices, 0.98, process_covs, np.full(station_count, 0.1))
    readings = rng.normal(size=(step_count, station_count))
    readings[rng.random(readings.shape) < 0.3] = np.nan
    return dynamics.model, readings, dynamics.initial_state


def run_sparsesense(task, model, readings, state):
    if task == "filter":
        return run_filter(model, readings, state).means @ model.design.T
    smoothed = run_smoother(model, readings, state, with_variance=task != "smooth")
    return smoothed.signal if task == "smooth" else np.array([smoothed.signal, smoothed.variance])


def create_statsmodels_smoother(model, readings, state, method):
    state_size = len(state.mean)
    smoother = ks.KalmanSmoother(readings.shape[1], state_size, filter_method=method)
    smoother.bind(readings)
    smoother["design"] = model.design
    smoother["transition"] = model.transition
    smoother["selection"] = np.eye(state_size)
    smoother["state_cov"] = model.process_cov
    smoother["obs_cov"] = np.diag(model.observation_variance)
    smoother.initialize_known(
        state.mean, model.transition @ state.cov @ model.transition.T + model.process_cov
    )
    return smoother


def run_statsmodels_private(task, model, readings, state, method, conserve_memory):
    """Run statsmodels' compiled recursions, without copying into its results object."""
    smoother = create_statsmodels_smoother(model, readings, state, method)
    filtered = smoother._filter(conserve_memory=conserve_memory)
    if task == "filter":
        return (model.design @ np.asarray(filtered.filtered_state)).T
    smoothed = smoother._smooth(SMOOTHER_OUTPUTS[task])
    signal = (model.design @ np.asarray(smoothed.smoothed_state)).T
    if task == "smooth":
        return signal
    variance = (model.design @ np.asarray(smoothed.smoothed_state_cov).T * model.design).sum(axis=2)
    return np.array([signal, variance])


def run_statsmodels_public(task, model, readings, state):
    smoother = create_statsmodels_smoother(model, readings, state, kf.FILTER_UNIVARIATE)
    return smoother.filter() if task == "filter" else smoother.smooth(SMOOTHER_OUTPUTS[task])


def measure_seconds(function):
    return min(timeit.repeat(function, number=1, repeat=3))


def measure_task(task, step_count, station_count):
    problem = create_problem(step_count, station_count)
    actual = run_sparsesense(task, *problem)
    methods = (kf.FILTER_UNIVARIATE, kf.FILTER_CONVENTIONAL)
    memory_options = (0, LOW_MEMORY) if task == "filter" else (0,)
    private_runs = [
        partial(run_statsmodels_private, task, *problem, *options)
        for options in product(methods, memory_options)
    ]
    fastest_run = min(private_runs, key=lambda run: timeit.timeit(run, number=1))
    seconds = measure_seconds(partial(run_sparsesense, task, *problem))
    public_seconds = measure_seconds(partial(run_statsmodels_public, task, *problem))
    return {
        "steps × stations": f"{step_count:,} × {station_count}",
        "task": task,
        "seconds": round(seconds, 4),
        "speed-up over public methods": round(public_seconds / seconds, 1),
        "speed-up over private recursions": round(measure_seconds(fastest_run) / seconds, 1),
        "largest difference": f"{np.abs(fastest_run() - actual).max():.0e}",
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        tasks = product(SIZES, ["filter", *SMOOTHER_OUTPUTS])
        table = pd.DataFrame([measure_task(task, *size) for size, task in tasks])
    caption = (
        "The filter and smoother against statsmodels, on one thread, with two states per station."
    )
    publish_result("filter_speed.py", to_markdown(table, caption))
