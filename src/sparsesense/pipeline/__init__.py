"""Support for the workflow: job logs, code dependencies and checks."""
