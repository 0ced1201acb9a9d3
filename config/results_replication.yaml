# The claims on other networks.
- target: replication
  title: "Six claims on five networks"
  caption: >-
    Each point is the claim's effect in its deciding comparison, with its interval. A claim is reproduced
    where the whole interval lies to the right of the dashed line. The axis is logarithmic beyond ±3%.
  assumptions:
    - On a paper's own data, Beijing PM2.5 for the poster and Intel Lab for the hybrid paper, the verdict is that of the main study.
    - Elsewhere the protocol is smaller, with at most 20 stations, one seed, three cases of each claim and coarser tuning grids. config/replication.yaml has each network's protocol.
    - Forecasts are one step ahead, and a round is one step. A step is 5 minutes in the Intel Lab, 15 minutes in Melbourne, an hour in Beijing and a day on the rivers.
    - The two Beijing networks share their stations and weather, so they are not independent.
  dataset: null
  figure: true
- target: replication_model
  title: "Our methods under the same tests"
  caption: >-
    The tests of D1, D5 and H4 with our method in the place of the paper's, which joins the rivals. The
    verdict is reproduced only if ours beats every rival in every case. A negative effect is our loss.
  assumptions:
    - DSAR makes the forecasts for every selection strategy, including our variance.
  dataset: null
  figure: false
- target: replication_errors
  title: "Every method's error on each network"
  caption: The errors from which the effects are computed, in each network's own unit.
  assumptions: []
  dataset: null
  figure: false
