"""The hybrid paper: its estimator, baselines and phone simulator, with their studies and claims."""
