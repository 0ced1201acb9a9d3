"""The figures and tables of the DSAR poster's studies."""
