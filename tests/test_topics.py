"""The topic model, and the spatial weights derived from it."""

import numpy as np
from gensim.models import LdaModel
from scipy.signal import lfilter

from sparsesense.papers.dsar.spatial_weights import TopicDistances, compute_weights
from sparsesense.papers.dsar.topics import (
    TopicModel,
    TopicSettings,
    Vocabulary,
    compute_hellinger_distances,
    extract_windows,
    fit_topics,
    transform_windows,
)


def test_count_words_weights_slot_and_bin_by_recency():
    vocabulary = Vocabulary(
        "levels", np.array([5.0]), np.array([1, 0, 0]), np.array([0.25, 0.5, 1])
    )
    filled = np.array([[9.0, 1], [1, 9], [1, 1], [9, 9]])
    counts = vocabulary.count_words(extract_windows(filled, np.array([2]), 3))
    # The words are: recent low, recent high, old low, old high. Row 3 is after the window.
    assert counts.tolist() == [[1.5, 0, 0, 0.25], [1, 0.5, 0.25, 0]]


def test_infer_mixtures_matches_gensim(monkeypatch):
    monkeypatch.setattr("sparsesense.papers.dsar.topics.INFERENCE_ITERATIONS", 500)
    rng = np.random.default_rng(0)
    topics = np.kron(np.eye(3), np.full(4, 0.25))
    true_mixtures = rng.dirichlet([0.3] * 3, 100)
    counts = np.array([rng.multinomial(40, mixture @ topics) for mixture in true_mixtures])
    corpus = [list(enumerate(row)) for row in counts]
    lda = LdaModel(corpus, 3, {word: str(word) for word in range(12)}, passes=8, random_state=0)
    lda.iterations = 500
    lda.gamma_threshold = 0
    gamma, _ = lda.inference(corpus)
    actual = TopicModel(None, lda.expElogbeta, lda.alpha).infer_mixtures(counts)
    np.testing.assert_allclose(actual, gamma / gamma.sum(axis=1, keepdims=True), atol=1e-4)


def test_weights_follow_change_in_station_correlation():
    rng = np.random.default_rng(0)
    first, second = lfilter([1], [1, -0.9], rng.standard_normal((1200, 2)), axis=0).T
    switching = np.r_[first[:600], second[600:]]
    filled = np.c_[first, second, switching] + 0.2 * rng.standard_normal((1200, 3))
    model = fit_topics(filled, TopicSettings(window_steps=24, slots=4), seed=0)
    topic_distances = TopicDistances(model, filled[:24], order=1, memory=0.5)
    (distances,) = topic_distances.update(filled[24:], np.arange(0, 1176, 24), [np.arange(3)])
    weights = compute_weights(distances, 1.0)[:, 0, 2]
    assert weights[:25, 0].mean() > 1.5 * weights[:25, 1].mean()
    assert weights[25:, 1].mean() > 1.5 * weights[25:, 0].mean()


def test_transform_departures_standardizes_across_active_stations():
    window = np.array([[1.0, 3, 99], [5, 5, 99], [40, 20, 99]])  # the last station is inactive
    assert transform_windows(window, "departures")[:, :2].tolist() == [[-1, 1], [0, 0], [1, -1]]


def test_topic_distances_equal_exponential_mean_of_earlier_windows(city):
    filled = np.nan_to_num(city.values)
    model = fit_topics(filled, TopicSettings(), seed=0)
    block = np.array([4, 0, 2])
    topic_distances = TopicDistances(model, filled[:100], order=2, memory=0.75)
    (distances,) = topic_distances.update(filled[100:], np.array([0, 50]), [block])
    # The mixtures at lags 1 and 2, before each of the two refreshes.
    first = model.compute_mixtures(filled, np.array([99, 98]))[:, block]
    second = model.compute_mixtures(filled, np.array([149, 148]))[:, block]
    expected = [
        0.75 * compute_hellinger_distances(first[0], first[lag])
        + compute_hellinger_distances(second[0], second[lag])
        for lag in range(2)
    ]
    np.testing.assert_allclose(distances[1], np.array(expected) / 1.75, atol=1e-7)


def test_topic_distances_stay_constant_for_inactive_stations(city):
    filled = np.nan_to_num(city.values)
    model = fit_topics(filled, TopicSettings(), seed=0)
    filled[200:, 1] = filled[199, 1]  # inactive from row 200
    filled[:, 2] = 7  # never active
    topic_distances = TopicDistances(model, filled[:100], order=1, memory=0.5)
    (distances,) = topic_distances.update(filled[100:], np.array([0, 200, 300]), [np.arange(6)])
    first, _, last = distances[:, 0, 0]
    assert (last[1], last[2]) == (first[1], 1)
    assert last[3] != first[3]
