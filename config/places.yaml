# The studies of maps and plans. docs/places.md explains them.
places:
  variables: {beijing: [PM2.5, NO2, O3], aqi36: [ground], intel: [temperature, humidity, light]}
  seed: 0
  map_steps: 4000 # taken from the end of the record
  plan_steps: 17520 # also from the end; three quarters for planning, and one for scoring
  closed_share: 0.2
  random_choices: 40
  phone_cell_metres: 30 # about the distance between phones
  phone_seeds: 5
