"""The protocols on Intel Lab and on the simulator."""
