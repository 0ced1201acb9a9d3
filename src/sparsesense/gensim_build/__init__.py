"""Builds gensim from source, since it has no wheel for this Python.

docs/running.md, "Python and gensim", lists what to delete once it has one.
"""
