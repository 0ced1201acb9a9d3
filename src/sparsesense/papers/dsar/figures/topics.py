"""The word distribution of each topic, and the topic mixture of each station."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from sparsesense.gaps import compute_observed_mean
from sparsesense.panel import Array
from sparsesense.papers.dsar.topics import TopicModel
from sparsesense.report import style
from sparsesense.report.captions import DatasetLabels

BIN_LABELS = {
    "departures": "Bin of the departure\nfrom the network",
    "levels": "Bin of the level",
}
TOPICS_PER_ROW = 4


def build_topic_table(mixtures: Array, stations: Sequence[str]) -> pd.DataFrame:
    """Tabulate the time mean of the (T, S, K) `mixtures`, by station and topic."""
    topics = range(1, mixtures.shape[2] + 1)
    index = pd.MultiIndex.from_product([stations, topics], names=["station", "topic"])
    mean_mixtures = compute_observed_mean(mixtures, axis=0)
    return pd.DataFrame({"share": mean_mixtures.ravel()}, index).reset_index()


def plot_topics(
    model: TopicModel, mixtures: Array, stations: Sequence[str], dataset: DatasetLabels
) -> Figure:
    """Plot each topic's bin probabilities by time slot, above the stations' mean mixtures."""
    topic_count = len(model.prior)
    bin_count = len(model.vocabulary.edges) + 1
    word_weights = model.word_weights.reshape(topic_count, -1, bin_count)
    probabilities = word_weights / word_weights.sum(axis=2, keepdims=True)  # (K, slots, bins)
    row_count = math.ceil(topic_count / TOPICS_PER_ROW)
    heights = [0.4 + 1.9 * row_count, 1.3 + 0.2 * topic_count]
    figure, top, bottom = style.create_stacked_figure(heights)
    axes_grid = top.subplots(row_count, TOPICS_PER_ROW, sharey=True, squeeze=False)
    ages = np.linspace(0, len(model.vocabulary.slots), probabilities.shape[1] + 1)
    bin_edges = np.arange(bin_count + 1) + 0.5
    cmap = sns.color_palette("mako_r", as_cmap=True)
    for topic, axes in enumerate(axes_grid.flat[:topic_count]):
        mesh = axes.pcolormesh(
            ages, bin_edges, probabilities[topic].T, cmap=cmap, vmin=0, vmax=probabilities.max()
        )
        axes.set(
            title=f"Topic {topic + 1}", xlabel=f"Age ({dataset['step_unit']})", xticks=ages[::2]
        )
        axes.invert_xaxis()
    for axes in axes_grid.flat[topic_count:]:
        axes.remove()
    axes_grid[0, 0].set_yticks([1, bin_count], ["lowest", "highest"])
    axes_grid[0, 0].set_ylabel(BIN_LABELS[model.vocabulary.subject])
    top.colorbar(mesh, ax=top.axes, label="Share of the slot's words")
    top.suptitle(f"{dataset['title']}: the topics, and the stations that they describe")

    means = compute_observed_mean(mixtures, axis=0)
    order = np.argsort(means @ (probabilities.mean(axis=1) @ bin_edges[1:]))  # by expected bin
    table = pd.DataFrame(means[order].T, range(1, topic_count + 1), np.array(stations)[order])
    axes = bottom.subplots()
    annotation_options = {"annot": True, "fmt": ".0%", "annot_kws": {"size": 7.5}}
    sns.heatmap(table, ax=axes, cmap=cmap, vmin=0, cbar=False, **annotation_options)
    axes.set_xticks(axes.get_xticks(), table.columns, rotation=30, ha="right")
    axes.tick_params(axis="y", rotation=0)
    axes.set(title="Mean mixture in the test period", ylabel="Topic")
    return figure
