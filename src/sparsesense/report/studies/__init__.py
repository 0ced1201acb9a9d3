"""The tables and figures that the workflow builds."""
