"""The temporal model alone (eq. 3): the previous value plus the neighbours' change."""

from dataclasses import dataclass

from sparsesense.papers.hybrid.imputers.hybrid import AlphaCandidates, Hybrid


@dataclass(kw_only=True)
class Temporal(Hybrid):
    alphas: AlphaCandidates = (0.0,)
