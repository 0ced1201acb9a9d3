"""Typed models of the files in `config/`."""
