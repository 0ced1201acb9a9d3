"""Decode the most likely state sequence from a station's residuals r, by the Viterbi algorithm.

A valid station has r(t) − b = φ (r(t−1) − b) + σ(t) ε(t), where ε is Student's t and the baseline
b follows r slowly. Two states are normal (low and high variance). The others are faults: a spike,
and added noise, offsets and drifts of several magnitudes. The best path to each state carries
its own estimates. An offset must start, and an offset or a drift must end, with a step in r that
matches its bias. This separates faults from gradual local variation.

Magnitudes are in units of the station's `min_fault_magnitude`. The states differ only by the
entries of tables, so the loops over them have no branches and are vectorised.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesense.jit import compile_inline, jit_compile
from sparsesense.panel import Array, Indices, Mask

type FaultCodes = NDArray[np.int8]  # indices into FAULT_NAMES
type StateIndices = NDArray[np.int8]
type Paths = NDArray[np.void]  # (S,) of PATH_DTYPE
type StationPaths = Any  # one record of PATH_DTYPE

FAULT_NAMES = ("", "spike", "stuck", "offset", "drift", "noise", "clock")
NO_FAULT, SPIKE, STUCK, OFFSET, DRIFT, NOISE, CLOCK = range(len(FAULT_NAMES))

_MAGNITUDES = {
    NO_FAULT: np.zeros(2),
    SPIKE: np.zeros(1),
    NOISE: 0.7 * 2.5 ** np.arange(4),
    OFFSET: np.outer([1, -1], 1.6 ** np.arange(9)).ravel(),
    DRIFT: np.outer([1, -1], 0.015 * 1.7 ** np.arange(7)).ravel(),  # per step
}
STATE_FAULTS = np.repeat(list(_MAGNITUDES), list(map(len, _MAGNITUDES.values())))
STATE_MAGNITUDES = np.concatenate(list(_MAGNITUDES.values()))
STATE_COUNT = len(STATE_FAULTS)
LOW_VARIANCE, HIGH_VARIANCE, SPIKE_STATE = range(3)

PATH_FIELDS = (
    "probability",  # relative to the best path
    "residual",  # the estimate of r without the fault
    "variance",  # of that estimate
    "innovation_variance",  # σ² at the current step
    "bias",  # of an offset or a drift
    "baseline",  # b
)
PATH_DTYPE = np.dtype([(name, float, STATE_COUNT) for name in PATH_FIELDS])

# Transition probabilities. Those into a fault are small, because real errors are autocorrelated.
P_HIGH_VARIANCE = 0.05
P_LOW_VARIANCE = 0.15
P_SPIKE = 3e-4
P_NOISE = 3e-5
P_OFFSET = 3e-6
P_DRIFT = 1e-5
P_SPIKE_REPEAT = 0.01
P_END = 0.015
P_UNSUPPORTED_BIAS = 0.5  # for each reading that is nearer to b with its bias than without
P_FAULT_AT_POINT_MASS = 1e-3

HIGH_VARIANCE_RATIO = 9
BIAS_TOLERANCE = 0.15  # relative error of a state's magnitude as an estimate of the bias
OFFSET_END_TOLERANCE = 0.05  # relative difference between an offset's first and last step
MAX_RESIDUAL_STD = 8  # in long-run residual scales; paths beyond it are penalized
BASELINE_SMOOTHING = 0.025
BASELINE_DECAY = 0.3  # during a fault, b decays to 0 at this fraction of BASELINE_SMOOTHING
MIN_SPIKE = 2.0
MIN_ENDED_DRIFT = 1.5
MIN_ONGOING_DRIFT = 2.5
MIN_ISOLATED_SHIFT = 12.0  # an ongoing offset or drift at a station without neighbours

# The tables, with an entry for each state.
IS_NOISE = STATE_FAULTS == NOISE
IS_OFFSET = STATE_FAULTS == OFFSET
IS_DRIFT = STATE_FAULTS == DRIFT
SLOPES = np.where(IS_DRIFT, STATE_MAGNITUDES, 0)
NOISE_VARIANCES = np.where(IS_NOISE, STATE_MAGNITUDES**2, 0)
START_PROBABILITIES = np.select([IS_NOISE, IS_OFFSET, IS_DRIFT], [P_NOISE, P_OFFSET, P_DRIFT])
START_BIASES = np.where(IS_NOISE, 0, STATE_MAGNITUDES)
START_VARIANCES = NOISE_VARIANCES + (BIAS_TOLERANCE * START_BIASES) ** 2
END_TOLERANCES = np.where(IS_DRIFT, BIAS_TOLERANCE, OFFSET_END_TOLERANCE)
MIN_END_BIASES = np.where(IS_DRIFT, MIN_ENDED_DRIFT, 0)
TO_LOW_PROBABILITIES = np.r_[1, P_LOW_VARIANCE, 1, np.full(STATE_COUNT - 3, P_END)]
TO_HIGH_PROBABILITIES = P_HIGH_VARIANCE * TO_LOW_PROBABILITIES
TO_HIGH_PROBABILITIES[HIGH_VARIANCE] = 1 - P_LOW_VARIANCE


def create_paths(station_count: int) -> Paths:
    """Return the paths before the first reading."""
    paths = np.zeros(station_count, PATH_DTYPE)
    paths["probability"][:, LOW_VARIANCE] = 1
    paths["variance"] = 1e6
    # Without its bias, an offset that never started would explain valid readings as well as any.
    paths["bias"] = np.where(IS_OFFSET, STATE_MAGNITUDES, 0)
    return paths


@jit_compile
def advance_paths(
    all_paths: Paths,
    residuals: Array,
    innovation_scales: Array,
    residual_scales: Array,
    is_point_mass: Mask,
    has_neighbours: Mask,
    phis: Array,
    scale_slopes: Array,
) -> StateIndices:
    """Advance `all_paths` in place, and return the (T, S, STATE_COUNT) predecessor of each state.

    The (T, S) `residuals` have one-step scales and long-run scales; `phis` is the (S,) φ. On each
    path, σ is the one-step scale plus `scale_slopes` times its previous positive residual.
    """
    backpointers = np.empty((*residuals.shape, STATE_COUNT), np.int8)
    predecessors = np.empty(STATE_COUNT, np.intp)
    to_normal = np.empty((2, STATE_COUNT))
    for s, phi in enumerate(phis):
        paths = all_paths[s]
        for t in range(len(residuals)):
            r, scale = residuals[t, s], residual_scales[t, s]
            _predict_paths(paths, phi, innovation_scales[t, s], scale_slopes[s], scale)
            if np.isnan(r):
                for k in range(STATE_COUNT):
                    paths.variance[k] += paths.innovation_variance[k]
                    predecessors[k] = k
            else:
                _update_states(paths, predecessors, to_normal, r, phi)
                _apply_penalties(paths, r, scale, has_neighbours[s], is_point_mass[t, s])
                _update_baselines(paths, r, scale)
            for k in range(STATE_COUNT):
                backpointers[t, s, k] = predecessors[k]
    return backpointers


@compile_inline
def _predict_paths(
    paths: StationPaths, phi: float, innovation_scale: float, scale_slope: float, scale: float
) -> None:
    """Advance each path by one step, before its reading."""
    for k in range(STATE_COUNT):
        residual, baseline = paths.residual[k], paths.baseline[k]
        paths.innovation_variance[k] = (innovation_scale + scale_slope * max(residual, 0.0)) ** 2
        paths.residual[k] = baseline + phi * (residual - baseline)
        paths.variance[k] = min(phi * phi * paths.variance[k], scale * scale)
        paths.bias[k] += SLOPES[k]


@compile_inline
def _update_states(
    paths: StationPaths, predecessors: Indices, to_normal: Array, r: float, phi: float
) -> None:
    """Replace each state's path by the best one into it. `to_normal` is a workspace."""
    _score_normal_transitions(paths, to_normal, r)
    low_predecessor = _find_max_index(to_normal[LOW_VARIANCE])
    high_predecessor = _find_max_index(to_normal[HIGH_VARIANCE])
    baselines = paths.baseline[low_predecessor], paths.baseline[high_predecessor]
    # A fault starts from the more likely normal state.
    is_low = paths.probability[LOW_VARIANCE] >= paths.probability[HIGH_VARIANCE]
    origin = LOW_VARIANCE if is_low else HIGH_VARIANCE
    _update_spike_state(paths, predecessors, origin, r)
    _update_persistent_faults(paths, predecessors, origin, r, phi)
    for k, predecessor in enumerate((low_predecessor, high_predecessor)):
        predecessors[k] = predecessor
        paths.probability[k] = to_normal[k, predecessor]
        paths.baseline[k] = baselines[k]
        paths.residual[k] = r
        paths.variance[k] = 0


@compile_inline
def _score_normal_transitions(paths: StationPaths, to_normal: Array, r: float) -> None:
    """Write to (2, STATE_COUNT) `to_normal` the probability of each path into each normal state."""
    for k in range(STATE_COUNT):
        error, bias = r - paths.residual[k], abs(paths.bias[k])
        innovation_variance = paths.innovation_variance[k]
        has_end_step = _is_step(error, bias, paths.variance[k] + innovation_variance)
        can_end = (bias == 0) | (has_end_step & (bias > MIN_END_BIASES[k]))
        variance = paths.variance[k] + (END_TOLERANCES[k] * bias) ** 2
        low = _compute_density(error, variance + innovation_variance)
        high = _compute_density(error, variance + HIGH_VARIANCE_RATIO * innovation_variance)
        probability = paths.probability[k] * can_end
        to_normal[LOW_VARIANCE, k] = TO_LOW_PROBABILITIES[k] * probability * low
        to_normal[HIGH_VARIANCE, k] = TO_HIGH_PROBABILITIES[k] * probability * high


@compile_inline
def _update_spike_state(paths: StationPaths, predecessors: Indices, origin: int, r: float) -> None:
    """Repeat the spike, or start one from the state `origin`. Its magnitude is log-uniform."""
    jump, error = abs(r - paths.residual[origin]), abs(r - paths.residual[SPIKE_STATE])
    starts = P_SPIKE / (jump + 1) if jump > MIN_SPIKE else 0.0
    continues = P_SPIKE_REPEAT / (error + 1) if error > MIN_SPIKE else 0.0
    starts *= paths.probability[origin]
    continues *= paths.probability[SPIKE_STATE]
    predecessor = origin if starts > continues else SPIKE_STATE
    predecessors[SPIKE_STATE] = predecessor
    paths.probability[SPIKE_STATE] = max(starts, continues)
    # A spike is treated as a missing reading, so the predicted residual is not updated.
    paths.residual[SPIKE_STATE] = paths.residual[predecessor]
    paths.variance[SPIKE_STATE] = (
        paths.variance[predecessor] + paths.innovation_variance[predecessor]
    )
    paths.baseline[SPIKE_STATE] = paths.baseline[predecessor]


@compile_inline
def _update_persistent_faults(
    paths: StationPaths, predecessors: Indices, origin: int, r: float, phi: float
) -> None:
    """Continue each added noise, offset and drift, or start it from the state `origin`."""
    origin_probability, origin_baseline = paths.probability[origin], paths.baseline[origin]
    jump = r - paths.residual[origin]
    jump_variance = paths.variance[origin] + paths.innovation_variance[origin]
    for k in range(SPIKE_STATE + 1, STATE_COUNT):
        start_bias = START_BIASES[k]
        start_error, start_variance = jump - start_bias, jump_variance + START_VARIANCES[k]
        can_start = ~IS_OFFSET[k] | _is_step(start_error, abs(start_bias), jump_variance)
        starts = START_PROBABILITIES[k] * can_start * _compute_density(start_error, start_variance)
        starts *= origin_probability
        start_bias += IS_OFFSET[k] * start_error * START_VARIANCES[k] / start_variance

        error, bias, baseline = r - paths.residual[k], paths.bias[k], paths.baseline[k]
        innovation_variance = paths.innovation_variance[k]
        variance = paths.variance[k] + innovation_variance
        fault_variance = (BIAS_TOLERANCE * ((1 - phi) * bias + SLOPES[k])) ** 2 + NOISE_VARIANCES[k]
        low_variance = variance + fault_variance
        high_variance = low_variance + HIGH_VARIANCE_RATIO * innovation_variance
        low = _compute_density(error - bias, low_variance)
        high = ~IS_NOISE[k] * P_HIGH_VARIANCE * _compute_density(error - bias, high_variance)
        continues = (1 - P_END) * max(low, high) * paths.probability[k]

        predecessor = k
        if starts > continues:
            predecessor, baseline = origin, origin_baseline
            error, variance, bias = jump, jump_variance, start_bias
        # The fraction of the error that is attributed to the noise: one minus the Kalman gain.
        fraction = NOISE_VARIANCES[k] / (variance + NOISE_VARIANCES[k])
        predecessors[k] = predecessor
        paths.probability[k] = max(starts, continues)
        paths.bias[k] = bias
        paths.baseline[k] = baseline
        paths.residual[k] = r - bias - fraction * error
        paths.variance[k] = fraction * variance


@compile_inline
def _apply_penalties(
    paths: StationPaths, r: float, scale: float, has_neighbours: bool, is_point_mass: bool
) -> None:
    """Lower the probabilities of implausible paths, and rescale them to a maximum of 1."""
    # Without neighbours, r has all the weather, and can pass b whatever the bias.
    unsupported_factor = P_UNSUPPORTED_BIAS if has_neighbours else 1.0
    fault_factor = P_FAULT_AT_POINT_MASS if is_point_mass else 1.0
    for k in range(STATE_COUNT):
        bias, baseline = paths.bias[k], paths.baseline[k]
        # Small innovations can add up to any residual, so penalize the distance from b.
        deviation = abs(paths.residual[k] - baseline)
        distance = deviation**2
        distance /= (MAX_RESIDUAL_STD * scale) ** 2 + (2 * BIAS_TOLERANCE * bias) ** 2
        factor = np.sqrt((1 + distance) / (1 + distance + distance * distance))
        is_unsupported = (bias != 0) & (deviation > abs(r - baseline))
        factor *= unsupported_factor if is_unsupported else 1.0
        factor *= fault_factor if k >= SPIKE_STATE else 1.0
        paths.probability[k] *= factor
    normalizer = 1 / paths.probability[_find_max_index(paths.probability)]
    for k in range(STATE_COUNT):
        paths.probability[k] = paths.probability[k] * normalizer + 1e-200


@compile_inline
def _update_baselines(paths: StationPaths, r: float, scale: float) -> None:
    for k in range(SPIKE_STATE):
        step = min(max(r - paths.baseline[k], -2 * scale), 2 * scale)
        paths.baseline[k] += BASELINE_SMOOTHING * step
    for k in range(SPIKE_STATE, STATE_COUNT):
        paths.baseline[k] *= 1 - BASELINE_SMOOTHING * BASELINE_DECAY


@compile_inline
def _find_max_index(values: Array) -> int:
    """Return the index of the first maximum. `np.argmax` would make the recursion 40% slower."""
    best_index, best_value = 0, values[0]
    for index in range(1, STATE_COUNT):
        if values[index] > best_value:
            best_index, best_value = index, values[index]
    return best_index


@compile_inline
def _is_step(error: float, magnitude: float, variance: float) -> bool:
    """Return whether a change that differs by `error` from a step of `magnitude` matches it."""
    return abs(error) < 0.35 * magnitude + 0.5 * np.sqrt(variance)


@compile_inline
def _compute_density(error: float, variance: float) -> float:
    """Return the density of Student's t with five degrees of freedom, up to a constant."""
    # v^−½ (1 + e² / 5v)⁻³, with one division
    base = variance + 0.2 * error * error
    return variance * variance * np.sqrt(variance) / (base * base * base) + 1e-100


@jit_compile
def backtrack_faults(paths: Paths, backpointers: StateIndices, has_neighbours: Mask) -> FaultCodes:
    """Return the (T, S) faults along each station's most likely path.

    A shift that has not ended may be real. So a path can end in one only if neighbours contradict
    it, or if it reaches MIN_ISOLATED_SHIFT.
    """
    faults = np.empty(backpointers.shape[:2], np.int8)
    for s in range(len(paths)):
        state = LOW_VARIANCE
        max_probability = -1.0
        for k, probability in enumerate(paths[s].probability):
            min_bias = MIN_ONGOING_DRIFT if IS_DRIFT[k] else 0.0
            min_bias = min_bias if has_neighbours[s] else MIN_ISOLATED_SHIFT
            if probability > max_probability and not 0 < abs(paths[s].bias[k]) < min_bias:
                state = k
                max_probability = probability
        for t in range(len(faults) - 1, -1, -1):
            faults[t, s] = STATE_FAULTS[state]
            state = backpointers[t, s, state]
    return faults
