"""Write readings.csv: a SIMULATED month of hourly PM2.5 at six stations, with gaps."""

import numpy as np
import pandas as pd

from sparsesense import masks
from sparsesense.datasets.simulated_city import simulate

TRUTH = simulate(steps=24 * 30, stations=6, seed=3)
PANEL = TRUTH.hide(masks.mixed(TRUTH.observed, 0.15, np.random.default_rng(0)))


def build_readings() -> pd.DataFrame:
    return pd.DataFrame(PANEL.values, pd.Index(PANEL.times, name="time"), PANEL.stations).round(1)


if __name__ == "__main__":
    build_readings().rename_axis(columns="station").stack().rename("pm25").to_csv("readings.csv")
    print("wrote readings.csv (simulated)")
