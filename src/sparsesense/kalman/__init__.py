"""The Kalman filter and smoother that every state-space method runs on."""
