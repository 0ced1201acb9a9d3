"""The DSAR poster: its forecaster, topics and EWIEM, with their figures and claims."""
