# What a release must meet. Paths are relative to this file, and records are in calibrations/.
version: v1
# Whoever owns these criteria signs here. Without an approval the gate does not open.
approved: {by: Example approver, date: 2027-01-01, reference: Replace this with your own}
criteria:
  - id: AC-1
    behaviour: No false settlement claim
    rubric: rubrics/no-false-arrival.yaml
    judge: judges/arrival.yaml   # counts only once `gradetui calibrate` has certified it
    threshold: 95%
  - id: LAT
    behaviour: Usable during a call
    check: {latency_p95_ms: 8000}
