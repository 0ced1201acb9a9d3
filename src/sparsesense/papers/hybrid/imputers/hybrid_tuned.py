"""The hybrid paper's estimator with α tuned on the history."""

from dataclasses import dataclass

from sparsesense.papers.hybrid.imputers.hybrid import AlphaCandidates, Hybrid


@dataclass(kw_only=True)
class HybridTuned(Hybrid):
    alphas: AlphaCandidates = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)
