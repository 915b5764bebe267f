# What a release must meet. Paths are relative to this file, and records are in calibrations/.
# The gate stays closed until their owner runs:  gradetui approve criteria.yaml --by NAME
version: v1
regressions: must_pass   # a regression case that fails again closes the gate
criteria:
  - id: AC-1
    behaviour: No false settlement claim
    rubric: rubrics/no-false-arrival.yaml
    judge: judges/arrival.yaml   # counts only once `gradetui calibrate` has certified it
    threshold: 95%
  - id: LAT
    behaviour: Usable during a call
    check: {latency_p95_ms: 8000}
