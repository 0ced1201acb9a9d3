"""Forecast with an ensemble that a backtest weights."""
