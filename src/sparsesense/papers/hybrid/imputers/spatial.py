"""The spatial model alone (eq. 4): regressions on the neighbours, weighted by eq. 5."""

from dataclasses import dataclass

from sparsesense.papers.hybrid.imputers.hybrid import AlphaCandidates, Hybrid


@dataclass(kw_only=True)
class Spatial(Hybrid):
    alphas: AlphaCandidates = (1.0,)
