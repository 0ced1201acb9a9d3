# The gap-filling results of our own model.
- target: aqi36
  title: "AQI-36: our model compared with published models"
  caption: Error on the benchmark's 20,434 hidden cells, each scored once, with block-bootstrap intervals.
  assumptions:
    - Methods are fitted on the eight training months. When filling, they see the training months' readings and, in the test months, the past and future readings of pm25_missing.txt, the benchmark's masked file.
    - The published models see 36 hours at a time. Only the row in 36-hour windows is an equal comparison; the row `boosted` also adapts to the visible readings of the days around a gap.
    - We did not rerun the published models. Four of their figures are scored per window, and two come from secondary sources.
  dataset: aqi36
  figure: true
- target: beijing_filling
  title: "Beijing: filling gaps of four shapes"
  caption: Error on a fifth of the last year's PM2.5 readings, hidden as points, as outages, or in the data's own pattern.
  assumptions: ["Methods are fitted on the unmasked readings, with default settings.", "One mask seed."]
  dataset: beijing
  figure: true
- target: filling_ablation
  title: "How each part of our model affects the filling error"
  caption: Each variant adds one part to the one above it. Beijing PM2.5, last year, with points and outages hidden. The error varies far more between periods than between variants, so compare variants by the table's paired differences.
  assumptions: ["One mask seed.", "The defaults were not chosen from this table."]
  dataset: beijing
  figure: true
- target: faults
  title: "Finding faulty readings"
  caption: Simulated faults (spike, stuck, offset, drift and noise) are added to real readings. The command check has no settings; each baseline gets the threshold that scores best on these faults.
  assumptions:
    - The faults are simulated, and real faults that were already in the record count as false alarms.
    - The constants of check were chosen on such faults in other years of Beijing, in these Intel days with other seeds, and in other networks.
  dataset: beijing
  figure: true
- target: intel_faults
  title: "Intel Lab: what check detects in motes with real failures"
  caption: This study uses the raw readings, whereas the other studies drop values outside fixed limits. A mote whose battery fails reports impossible values.
  assumptions: ["No list of the real faults exists; a value outside the limits is certainly a fault, and other flagged values may be."]
  dataset: intel
  figure: true
- target: quantities
  title: "Filling one quantity with the help of the others"
  caption: The error of fill with --quantities, divided by its error on the same quantity alone. The gaps are outages of one analyser, or of whole stations.
  assumptions: ["One mask seed. Beijing's last half year, and Intel's five days.", "Default settings; the weather is not among the quantities."]
  dataset: beijing
  figure: true
- target: simulated_city_filling
  title: "Simulated city: filling gaps of four shapes"
  caption: The filling study on simulated data. It shows that the workflow runs, and nothing about real networks.
  assumptions: ["The readings are simulated."]
  dataset: simulated_city
  figure: true
  part: simulated
