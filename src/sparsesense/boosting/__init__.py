"""Gradient-boosted trees that correct a model with its own residuals."""
