"""A temporal topic model of stations, and the distances between their topic mixtures.

A document is one station's recent window. A word is a pair of a time slot in the window and a bin
of the station's value in that slot. Word counts decay exponentially with age.
"""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from sparsesense.errors import InputError
from sparsesense.panel import Array, Indices, Mask

if TYPE_CHECKING:
    from gensim.models import LdaModel

# A fixed count, so that a document's mixture does not depend on the others in its batch.
INFERENCE_ITERATIONS = 20
DOCUMENTS_PER_BATCH = 1024
type Subject = Literal["departures", "levels"]


@dataclass(frozen=True, kw_only=True)
class TopicSettings:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    subject: Subject = "departures"  # the values that are binned; see `transform_windows`
    count: Annotated[int, Field(ge=2)] = 4  # K, the number of topics
    window_steps: PositiveInt = 24
    slots: PositiveInt = 6  # the number of time slots in a window
    levels: Annotated[int, Field(ge=2)] = 7  # the number of value bins
    half_life_steps: PositiveFloat = 24.0
    training_documents: PositiveInt = 1000
    passes: PositiveInt = 3


def extract_windows(filled: Array, end_rows: Indices, window_steps: int) -> Array:
    """Return the (len(end_rows), window_steps, S) windows that end at `end_rows`, inclusive.

    A window that starts before `filled` is padded with the first row.
    """
    return filled[np.maximum(end_rows[:, None] + np.arange(1 - window_steps, 1), 0)]


def find_active_stations(windows: Array) -> Mask:
    """Return (…, S) whether each station's value varies within the (…, steps, S) `windows`.

    A constant window means that the fill only repeats an earlier reading.
    """
    return np.ptp(windows, axis=-2) > 0


def transform_windows(windows: Array, subject: Subject) -> Array:
    """Return the values to bin into words, with the (…, steps, S) shape of `windows`.

    `levels` are the values themselves. `departures` are z-scores across the active stations at
    each step, so that a word has the same meaning at every pollution level.
    """
    if subject == "levels":
        return windows
    is_active = find_active_stations(windows)[..., None]
    station_weights = is_active / np.maximum(is_active.sum(axis=-2, keepdims=True), 1)
    residuals = windows - windows @ station_weights
    std = np.sqrt(residuals**2 @ station_weights)
    return residuals / np.where(std > 0, std, np.inf)


class Vocabulary(NamedTuple):
    subject: Subject
    edges: Array  # (bins − 1,) the boundaries between value bins
    slots: Indices  # (window_steps,) the time slot of each step, oldest step first
    weights: Array  # (window_steps,) the count that each step adds to its word

    @property
    def size(self) -> int:
        return int(self.slots.max() + 1) * (len(self.edges) + 1)

    def count_words(self, windows: Array) -> Array:
        """Return the (n · S, size) weighted word counts of the (n, window_steps, S) `windows`."""
        bins = np.searchsorted(self.edges, transform_windows(windows, self.subject).mT)
        words = (bins + self.slots * (len(self.edges) + 1)).reshape(-1, len(self.slots))
        flat_indices = words + self.size * np.arange(len(words))[:, None]
        weights = np.tile(self.weights, len(words))
        counts = np.bincount(flat_indices.ravel(), weights, len(words) * self.size)
        return np.asarray(counts, float).reshape(-1, self.size)


class TopicModel(NamedTuple):
    vocabulary: Vocabulary
    word_weights: Array  # (K, words) exp E[log β]
    prior: Array  # (K,) α

    def compute_mixtures(
        self, filled: Array, end_rows: Indices, use_word_counts: bool = False
    ) -> Array:
        """Return the (len(end_rows), S, K) mixtures θ of the windows that end at `end_rows`.

        An inactive station's mixture is NaN. `use_word_counts` is an experimental control that
        returns the normalised word counts instead, so that K is the vocabulary size.
        """
        batch_size = max(DOCUMENTS_PER_BATCH // filled.shape[1], 1)
        batches = []
        for start in range(0, len(end_rows), batch_size):
            batch_rows = end_rows[start : start + batch_size]
            windows = extract_windows(filled, batch_rows, len(self.vocabulary.slots))
            counts = self.vocabulary.count_words(windows)
            if use_word_counts:
                mixtures = counts / self.vocabulary.weights.sum()
            else:
                mixtures = self.infer_mixtures(counts)
            batches.append(np.where(find_active_stations(windows).reshape(-1, 1), mixtures, np.nan))
        return np.concatenate(batches).reshape(len(end_rows), filled.shape[1], -1)

    def randomize_topics(self, seed: int) -> TopicModel:
        """Return an experimental control whose K topics are drawn from a flat Dirichlet."""
        topic_count, word_count = self.word_weights.shape
        word_weights = np.random.default_rng(seed).dirichlet(np.ones(word_count), topic_count)
        return self._replace(word_weights=word_weights)

    def infer_mixtures(self, counts: Array) -> Array:
        """Return the (n, K) mixtures of the (n, words) `counts`.

        This is gensim's variational update, vectorised over documents, with a fixed initial γ.
        """
        from scipy.special import digamma  # slow, and every workflow start imports this module

        gamma = np.ones((len(counts), len(self.prior)))
        for _ in range(INFERENCE_ITERATIONS):
            # γ = α + θ̃ ∘ Σ_w n_w β̃_w / (θ̃ · β̃_w),  θ̃ ∝ exp ψ(γ)
            theta = np.exp(digamma(gamma))
            gamma = self.prior + theta * (
                (counts / (theta @ self.word_weights)) @ self.word_weights.T
            )
        return gamma / gamma.sum(axis=1, keepdims=True)

    def save(self, path: str | Path) -> None:
        np.savez(
            path, word_weights=self.word_weights, prior=self.prior, **self.vocabulary._asdict()
        )

    @classmethod
    def load(cls, path: str | Path) -> TopicModel:
        with np.load(path) as archive:
            subject, *arrays = (archive[name] for name in Vocabulary._fields)
            vocabulary = Vocabulary(subject.item(), *arrays)
            return cls(vocabulary, archive["word_weights"], archive["prior"])


def fit_topics(filled: Array, settings: TopicSettings, seed: int) -> TopicModel:
    """Fit LDA to a random sample of the windows of `filled`, a (T, S) history without gaps."""
    vocabulary = build_vocabulary(filled, settings)
    window_steps = settings.window_steps
    # Sample at most enough windows to cover the history four times. More would be redundant.
    document_count = min(settings.training_documents, 4 * filled.size // window_steps + 1)
    sampled_cells = np.random.default_rng(seed).integers(filled.shape, size=(document_count, 2))
    documents = [
        vocabulary.count_words(extract_windows(filled, np.array([end_row]), window_steps))[station]
        for end_row, station in sampled_cells
    ]
    lda = train_lda(np.array(documents), settings, seed)
    return TopicModel(vocabulary, lda.expElogbeta, lda.alpha)


def build_vocabulary(filled: Array, settings: TopicSettings) -> Vocabulary:
    """Build a vocabulary whose value bins are equally frequent in the (T, S) `filled`."""
    window_steps = settings.window_steps
    ages = np.arange(window_steps)[::-1]
    windows = extract_windows(filled, np.arange(len(filled) - 1, -1, -window_steps), window_steps)
    probabilities = np.arange(1, settings.levels) / settings.levels
    return Vocabulary(
        settings.subject,
        edges=np.quantile(transform_windows(windows, settings.subject), probabilities),
        slots=ages * settings.slots // window_steps,
        weights=0.5 ** (ages / settings.half_life_steps),
    )


def train_lda(counts: Array, settings: TopicSettings, seed: int) -> LdaModel:
    """Train gensim's LDA on the (documents, words) `counts`."""
    try:
        from gensim.models import LdaModel  # slow to import, and a fitted model does not need it
    except ModuleNotFoundError as error:
        command = shlex.join([sys.executable, "-m", "sparsesense.gensim_build.install"])
        raise InputError(f"DSAR needs gensim ({error}); install it with: {command}") from None

    return LdaModel(
        corpus=[[(int(word), row[word]) for word in np.flatnonzero(row)] for row in counts],
        num_topics=settings.count,
        id2word={word: str(word) for word in range(counts.shape[1])},
        passes=settings.passes,
        chunksize=-(-len(counts) // 4),
        iterations=INFERENCE_ITERATIONS,
        eval_every=None,
        random_state=seed,
        dtype=np.float64,
    )


def compute_hellinger_distances(first: Array, second: Array) -> Array:
    """Return the (…, S, S) distances in [0, 1] between two (…, S, K) arrays of mixtures."""
    overlap = np.sqrt(first) @ np.sqrt(second).mT
    # The lower bound keeps the square root from amplifying rounding errors between equal mixtures.
    return np.sqrt(np.maximum(1 - overlap, 1e-8))
