"""The state-space model: transforms, seasonality, dynamics and their estimation."""
