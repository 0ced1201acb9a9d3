"""Scores, their confidence intervals, and the studies that apply to any data set."""
