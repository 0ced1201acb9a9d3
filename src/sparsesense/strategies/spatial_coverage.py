"""Spatial coverage only: earlier readings are ignored, so the selection never changes."""

from dataclasses import dataclass

from sparsesense.strategies.coverage import Coverage, DecayFactor


@dataclass(kw_only=True)
class SpatialCoverage(Coverage):
    memory: DecayFactor = 0.0
