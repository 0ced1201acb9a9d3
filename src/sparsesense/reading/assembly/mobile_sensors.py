"""Correct the readings of mobile sensors for their offsets."""

import numpy as np

from sparsesense.kinds import Kind
from sparsesense.panel import Array
from sparsesense.reading.parsing.rows import MobileSensors
from sparsesense.record.long_readings import LongReadings


def subtract_sensor_offsets(
    readings: LongReadings, sensors: MobileSensors, offsets: dict[str, float], kind: Kind
) -> Array:
    """Return the (N,) values of `readings` minus their sensors' `offsets`, clipped to `kind`."""
    sensor_offsets = np.array([float(f"{offsets.get(name, 0):.4g}") for name in sensors.names])
    reading_offsets = sensor_offsets[0 if readings.sensor is None else readings.sensor]
    corrected_values = (readings.value - reading_offsets).clip(kind.low, kind.high)
    return np.where(reading_offsets, corrected_values, readings.value)
