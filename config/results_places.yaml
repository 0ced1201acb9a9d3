# Maps and plans.
- target: maps
  title: "Maps: the error at locations without a station"
  caption: Each fifth of the stations is held out in turn, at all times, and estimated from the rest.
  assumptions:
    - The constants of map were chosen on these networks, with a different split of the stations into fifths.
    - The comparison with PyKrige is in benchmarks/places.py, outside the workflow.
  dataset: beijing
  figure: true
- target: planning
  title: "Plans: closing a fifth of the stations"
  caption: The plan is made on the first three quarters of the record. The plan and random selections are scored at the closed stations in the last quarter.
  assumptions:
    - Every choice is scored with the same regression on the stations that stay open.
    - Stations that lack three quarters of their readings in either part, or just before the plan, are left out.
  dataset: beijing
  figure: true
- target: phone_maps
  title: "Simulated phones: map compared with the hybrid estimator"
  caption: The hybrid paper's error rate at the phones without a reading, when the other phones' readings are aggregated into cells and mapped.
  assumptions:
    - The phones and the field are simulated.
    - The map uses all rounds, including later ones. The paper's estimator uses no later round, and knows which phones are participatory.
  dataset: null
  figure: false
