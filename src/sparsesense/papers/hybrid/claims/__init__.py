"""The evaluation of claims H1 to H13."""
