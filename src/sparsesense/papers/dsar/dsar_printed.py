"""DSAR exactly as the poster prints it (eq. 1).

x(t) = Σᵢ Wᵢᵗ φᵢ x(t−i) + u(t)

An observed cell takes its reading, and a missing cell takes the model's prediction.
"""

from dataclasses import dataclass
from typing import ClassVar

from sparsesense.papers.dsar.dsar import Dsar


@dataclass(kw_only=True)
class DsarPrinted(Dsar):
    as_printed: ClassVar[bool] = True
