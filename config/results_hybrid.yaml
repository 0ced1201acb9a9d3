# The results of "A Hybrid Approach for Improving the Data Quality of Mobile Phone Sensing".
# The report shows them in this order, which is that of the claims.
- target: hybrid_figure2
  title: "Hybrid paper, Figure 2: the probability that a query succeeds"
  caption: Eq. 1 against the number of phones. The curves are exact.
  assumptions: ["The paper does not list its context match probabilities for opportunistic phones. We use 2%, 1%, 0.5% and 0.25%."]
  dataset: null
  figure: true
- target: hybrid_table1
  title: "Hybrid paper, Table 1: the success model's parameters"
  caption: The published probabilities, and the probability of success that eq. 1 gives for them.
  assumptions: ["The table says N < 50, so the largest N is 49."]
  dataset: null
  figure: false
- target: hybrid_figure3
  title: "Hybrid paper, Figure 3: error on the Intel Lab motes"
  caption: >-
    Mean absolute error on hidden 5-minute means. The small panels show each method's paired difference
    from hybrid_tuned, with intervals from resampling both time and seeds; above the blue line,
    hybrid_tuned is better. No method uses later readings.
  assumptions:
    - Every method is fitted and tuned on the first two days, anew for each seed, and scored on the next three.
    - Each 10-round episode follows a round with nothing hidden. Readings are hidden independently, and a method uses its own estimates for the earlier rounds.
    - A random 20% of the motes count as participatory. hybrid keeps α = 0.5; hybrid_tuned chooses α on the first two days.
    - temporal and spatial are eq. 2 with α = 0 and α = 1. The paper does not define its average and physical models; docs/hybrid.md gives ours.
    - Eq. 4 is fitted on the latest rounds in which both motes reported, with its slope kept between 0 and 2.
  dataset: intel
  figure: true
- target: hybrid_rounds
  title: "Intel Lab: error by round"
  caption: The errors of Figure 3 by round of the episode, pooled over the missing rates. The band is the confidence interval of the method temporal. The baseline last repeats the latest reading.
  assumptions: ["As for Figure 3. In round 1, every method knows the previous true value."]
  dataset: intel
  figure: true
- target: hybrid_tuning
  title: "The settings chosen for the hybrid paper's methods"
  caption: "Each tuned setting, with its candidates and the selected value. A value is on the edge if it is the first or last candidate and the method accepts values beyond it."
  assumptions:
    - "Settings are tuned on held-out readings of the first two days."
  dataset: intel
  figure: false
- target: intel_cleaning
  title: "Intel Lab: values dropped"
  caption: The number of lines that 52 motes logged from 4 to 8 March 2004, and how many have a missing or impossible value.
  assumptions: ["A value outside the possible range comes from a failing mote. The line's other values are kept."]
  dataset: intel
  figure: false
- target: hybrid_table4
  title: "Hybrid paper, Table 4: hybrid against opportunistic sensing (simulated)"
  caption: >-
    The mean of |estimate − truth| / truth over the missing readings, in per cent, with bootstrap
    intervals over seeds. The published values come from another simulator and cannot be compared.
  assumptions: &simulator
    - The phenomenon, the movement and the sensor errors are ours (Table 3 lists them).
    - Participatory phones are stationary, always report and are accurate. Opportunistic phones move randomly and have exposure error, the noise from being in a pocket or bag.
    - The opportunistic approach is the same estimator with no participatory phone.
    - Both approaches have the same number of missing readings, so with more participatory phones, each opportunistic phone misses more.
    - Figures that vary a parameter use the first 100 seeds. Table 4, Figure 5 and the verdicts use more; config/hybrid.yaml says how many.
  dataset: null
  figure: false
- target: hybrid_baselines
  title: "Simple estimates compared with the hybrid approach (simulated)"
  caption: "The missing readings of the first 100 hybrid runs of Table 4, filled without a model."
  assumptions:
    - "A phone's own mean covers the last hour, as the regression of eq. 4 does. A phone's head is the nearest participatory phone."
    - "Otherwise as for Table 4."
  dataset: null
  figure: false
- target: hybrid_exposure
  title: "How the hybrid's advantage depends on the assumed exposure error (simulated)"
  caption: >-
    Error rate against the exposure error that we give opportunistic phones. At zero, participatory
    phones differ only in being stationary and always reporting.
  assumptions: ["The exposure error is relative, Gaussian, unbiased and independent from round to round.", "Otherwise as for Table 4."]
  dataset: null
  figure: true
- target: hybrid_table3
  title: "Hybrid paper, Table 3: the simulated environment"
  caption: The paper's settings, and the additional ones that we assume.
  assumptions: ["The paper gives no unit for the field's size; we assume metres.", "config/hybrid.yaml gives the reason for each assumed value."]
  dataset: null
  figure: false
- target: hybrid_figure1
  title: "Hybrid paper, Figure 1: the missing-data problem (simulated)"
  caption: >-
    Three consecutive rounds of opportunistic sensing in a random deployment. In the shaded areas, the nearest
    phone has no reading.
  assumptions: ["The phones without a reading are the opportunistic ones nearest to a few random points, which change in each round."]
  dataset: null
  figure: true
- target: hybrid_figure4
  title: "Hybrid paper, Figure 4: a snapshot (simulated)"
  caption: The phenomenon and the phones in one round. A line joins each phone to the participatory one that it reports to.
  assumptions: ["We simulate the sensing rounds directly, with no radio model; the paper used SIDnet-SWANS.", "A phone joins the nearest participatory phone, anew in each round."]
  dataset: null
  figure: true
- target: hybrid_figure5
  title: "Hybrid paper, Figure 5: error by round (simulated)"
  caption: Error rate in each round, for several fractions of participatory phones. Bands are intervals over seeds.
  assumptions: *simulator
  dataset: null
  figure: true
- target: hybrid_missing_area
  title: "Figure 6 with missing areas of equal size (simulated)"
  caption: >-
    This interpretation is closest to the paper, which says that a higher missing rate enlarges the missing area.
    The same fraction of the opportunistic phones has no reading in
    every approach, so the hybrid has fewer readings to estimate. Bands are intervals over seeds.
  assumptions: ["Otherwise as for Table 4."]
  dataset: null
  figure: true
- target: hybrid_figure6
  title: "Hybrid paper, Figure 6: error by missing rate (simulated)"
  caption: Error rate against the fraction of phones without a reading, which is the same in each approach. Bands are intervals over seeds.
  assumptions: *simulator
  dataset: null
  figure: true
- target: hybrid_figure7
  title: "Hybrid paper, Figure 7: error by number of phones (simulated)"
  caption: Error rate as phones are added to the same field. Bands are intervals over seeds.
  assumptions: *simulator
  dataset: null
  figure: true
- target: hybrid_figure8
  title: "Hybrid paper, Figure 8: error by α (simulated)"
  caption: Error rate from the temporal term alone (α = 0) to the spatial term alone (α = 1). Bands are intervals over seeds.
  assumptions: ["Eq. 2 weights the spatial term by α, and the text on Figure 8 says the reverse. We follow eq. 2.", "Otherwise as for Table 4."]
  dataset: null
  figure: true
- target: hybrid_replication
  title: "The simulator's verdicts with fresh seeds"
  caption: "Every interpretation of H6 to H13, tested again on the same number of new seeds."
  assumptions:
    - "The verdicts that we report come from the original seeds."
  dataset: null
  figure: false
- target: intel_margins
  title: "Intel Lab: our imputers against the hybrid estimator"
  caption: "Our MAE as a fraction of the estimator's, averaged over the missing rates, with paired intervals."
  assumptions:
    - "The protocol is that of Figure 3."
    - "Only the rows against hybrid_tuned are an equal comparison, since our imputers are tuned too."
  dataset: intel
  figure: false
  part: model
