"""Ours: `kalman`, corrected by a model of its residuals at held-out readings."""

from dataclasses import dataclass

from sparsesense.imputation.imputer import BoostedSettings
from sparsesense.imputers.kalman import Kalman


@dataclass(kw_only=True)
class Boosted(BoostedSettings, Kalman):
    pass
