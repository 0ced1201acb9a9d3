# The claims of "A Hybrid Approach for Improving the Data Quality of Mobile Phone Sensing".
# `readings` lists a claim's interpretations. The first is the closest to the paper's wording, and
# decides the verdict. `options` are the arguments of the claim's evaluator in
# src/sparsesense/papers/hybrid/claims/.
- id: H1
  claim: A query succeeds more often with participatory than with opportunistic phones
  published: Figure 2; accurate data cannot be collected without support from the participatory system.
  test: With Table 1's values, eq. 1 gives the participatory approach the higher success at every N under 50.
  basis: formula
  study: success
  evidence: results/figures/hybrid_figure2.png
- id: H2
  claim: Participatory success levels off at 80% near 50 phones
  published: Figure 2; "the success probability converges to 80%".
  test: Eq. 1 stays within 5 points of 80% for the last five values of N under 50.
  basis: formula
  study: success
  evidence: results/figures/hybrid_figure2.png
- id: H3
  claim: Opportunistic success stays under 50% if its phones are suitably placed half as often
  published: Figure 2; success is "below 50%" when the context matches differ by more than a factor of two.
  test: Eq. 1 is under 50% at every N under 50, for each context match of at most half the participatory one.
  basis: formula
  study: success
  evidence: results/figures/hybrid_figure2.png
- id: H4
  claim: The hybrid estimator fills gaps better than four baselines, at every missing rate
  published: Figure 3; the scheme "shows stable results and high accuracy" beside the other models.
  test: >-
    For every variable and missing rate, the MAE of the last value, the average, the physical model and
    AKE is above that of hybrid_tuned. The paper says to set α by sensor type; 0.5 is its simulator's.
  basis: real data
  study: intel
  evidence: results/figures/hybrid_figure3.png
  readings:
    - {label: with α set by sensor type, options: {method: hybrid_tuned}}
    - {label: on average over the missing rates, options: {method: hybrid_tuned, pooled: true}}
    - {label: with α = 0.5, options: {method: hybrid}}
    - {label: against its own two terms too, options: {method: hybrid_tuned, also: [temporal, spatial]}}
    - {label: with α = 0.5 and against its own two terms, options: {method: hybrid, also: [temporal, spatial]}}
- id: H5
  claim: The temporal model's error accumulates over rounds
  published: On Figure 3; "the error accumulates as the number of rounds increases".
  test: >-
    For every variable, the temporal model's MAE in an episode's last round is above that in its first,
    pooled over missing rates.
  basis: real data
  study: intel
  evidence: results/figures/hybrid_rounds.png
  readings:
    - {label: as plain growth, options: {}}
    - {label: as growth beyond the hybrid's, options: {beyond: hybrid_tuned}}
- id: H6
  claim: Hybrid sensing has a lower error than opportunistic sensing
  published: Table 4; 12.33% against 17.205% (uniform), and 19.095% against 35.74% (random).
  test: >-
    In each deployment, the opportunistic error rate is higher than the hybrid's.
  basis: our simulator
  study: phones
  evidence: results/tables/hybrid_table4.csv
  readings:
    - {label: if both approaches miss equally many readings, options: {study: round}}
    - {label: with equal missing areas, options: {study: round_by_area}}
    - {label: with no exposure error, options: {study: round_unexposed}}
    - {label: if the hybrid must also beat three simple estimates, options: {study: round, simple_estimates: true}}
- id: H7
  claim: Phones spread uniformly give a lower error than phones placed at random
  published: Table 4; 17.205% against 35.74% (opportunistic), and 12.33% against 19.095% (hybrid).
  test: >-
    For each approach, the error rate is higher in the random deployment than in the uniform one.
  basis: our simulator
  study: phones
  evidence: results/tables/hybrid_table4.csv
  readings:
    - {label: for both approaches, options: {study: round, approaches: [opportunistic, hybrid]}}
    - {label: for the hybrid alone, options: {study: round, approaches: [hybrid]}}
- id: H8
  claim: The error rates have the values in the paper's table
  published: Table 4; 17.205%, 35.74%, 12.33% and 19.095%.
  basis: our simulator
  evidence: results/tables/hybrid_table4.csv
  checkable: false
  reason: >-
    The rates came from SIDnet-SWANS with a phenomenon, movement and sensor error that the paper does not
    describe, so our assumptions set the level of our error rates.
- id: H9
  claim: More participatory phones give a lower and steadier error
  published: Figure 5; "the error rate is stabilized as the number of participatory nodes and rounds increase".
  test: >-
    In each deployment, the error rate's mean and its standard deviation over rounds both have a falling
    least-squares trend on the participatory share.
  basis: our simulator
  study: phones
  evidence: results/figures/hybrid_figure5.png
  readings:
    - {label: as a trend, options: {study: round, stepwise: false}}
    - {label: as a trend with equal missing areas, options: {study: round_by_area, stepwise: false}}
    - {label: if every increase in participatory phones must help, options: {study: round, stepwise: true}}
- id: H10
  claim: The error rises with the missing rate, faster for opportunistic sensing
  published: Figure 6; the opportunistic error "increases dramatically", and the hybrid's "steadily".
  test: >-
    In each deployment, the error rate has a rising least-squares trend on the missing area for each
    approach, and so has the opportunistic error minus the hybrid's. The paper says that a higher
    missing rate enlarges the area.
  basis: our simulator
  study: phones
  evidence: results/figures/hybrid_missing_area.png
  readings:
    - {label: with equal missing areas, options: {study: missing_area}}
    - {label: if both approaches miss equally many readings, options: {study: missing_rate}}
- id: H11
  claim: The error falls sharply as phones are added
  published: Figure 7; "the error rate decreases sharply as the number of mobile phones increases in both approaches".
  test: >-
    For each deployment and approach, the error rate with the most phones is at least a fifth below that
    with the fewest. The paper gives no number for "sharply"; a fifth, for eight times the phones, is ours.
  basis: our simulator
  study: phones
  evidence: results/figures/hybrid_figure7.png
  readings:
    - {label: as a fall of a fifth, options: {study: phones, least_fall: 0.2}}
    - {label: as a fall of a fifth with no exposure error, options: {study: phones_unexposed, least_fall: 0.2}}
    - {label: if any fall will do, options: {study: phones, least_fall: 0}}
- id: H12
  claim: The error depends less on the estimator's weight α when phones are spread uniformly
  published: Figure 8; in the uniform deployment "the accuracy is more stable than in random deployment".
  test: >-
    For each approach, the range of the mean error rate over α is larger in the random deployment than in
    the uniform one.
  basis: our simulator
  study: phones
  evidence: results/figures/hybrid_figure8.png
  readings:
    - {label: with the range in points, options: {study: alpha, relative: false}}
    - {label: with the range as a share of the error, options: {study: alpha, relative: true}}
- id: H13
  claim: Participatory phones help more when phones are spread uniformly
  published: Figure 6; "the effect of participatory nodes is higher in the uniform deployment".
  test: >-
    The opportunistic minus the hybrid error rate, averaged over missing areas, is larger in the uniform
    deployment than in the random one.
  basis: our simulator
  study: phones
  evidence: results/figures/hybrid_missing_area.png
  readings:
    - {label: with equal missing areas, options: {study: missing_area}}
    - {label: if both approaches miss equally many readings, options: {study: missing_rate}}
