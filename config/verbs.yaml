# The studies of fault detection and of filling several quantities jointly. docs/model.md explains them.
verbs:
  faults:
    share: 0.03 # the fraction of readings with an injected fault; evaluation/faults.py has the magnitudes
    steps: 8760 # taken from the end of the record
    seeds: [10, 11, 12]
    variables: {beijing: [PM2.5, NO2, O3], intel: [temperature, humidity, light]}
  quantities:
    rate: 0.2 # the fraction of one quantity's readings to hold out, in outages of a day on average
    steps: 4380 # taken from the end of the record
    seed: 0
    variables: {beijing: [PM2.5, PM10, SO2, NO2, CO, O3], intel: [temperature, humidity, light]}
