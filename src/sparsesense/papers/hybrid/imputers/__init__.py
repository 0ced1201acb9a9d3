"""The hybrid paper's estimator and its baselines, as registered imputers."""
