"""Detect faulty readings from each station's history and its neighbours."""
