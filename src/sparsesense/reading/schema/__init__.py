"""Infer a `Schema` from a table, and reject a table that can be read in several ways."""
