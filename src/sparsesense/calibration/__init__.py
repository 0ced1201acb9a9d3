"""Conformal prediction intervals, and the copula that samples whole paths."""
