"""The model file: its container, its sections and the migration from format 1."""
