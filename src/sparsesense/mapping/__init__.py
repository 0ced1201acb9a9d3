"""Estimate values at locations without a station."""
