"""A Kalman filter that keeps its state between calls."""

import numpy as np

from sparsesense.kalman.filtering import NO_INPUTS, Filtered, Inputs, State, StateSpace, run_filter
from sparsesense.panel import Array


class KalmanFilter:
    """Filters readings as they arrive. `model` may be replaced between calls."""

    def __init__(
        self, model: StateSpace, horizons: tuple[int, ...], initial_state: State | None = None
    ) -> None:
        self.model = model
        self.horizons = horizons
        self.state = initial_state or create_standard_normal_state(model)

    def advance(self, readings: Array, inputs: Inputs = NO_INPUTS) -> Filtered:
        """Filter the next (T, S) `readings`."""
        filtered = run_filter(self.model, readings, self.state, inputs)
        self.state = filtered.final_state
        return filtered

    def forecast(self, states: Array) -> Array:
        """Return the (T, horizons, S) forecasts ŷ(t + h) = Z Fʰ x̂(t) of the (T, M) `states`."""
        requested = set(self.horizons)
        forecasts = {}
        for horizon in range(max(requested) + 1):
            if horizon:
                states = states @ self.model.transition.T
            if horizon in requested:
                forecasts[horizon] = states @ self.model.design.T
        return np.stack([forecasts[horizon] for horizon in self.horizons], axis=1)


def create_standard_normal_state(model: StateSpace) -> State:
    state_size = len(model.transition)
    return State(np.zeros(state_size), np.eye(state_size))
