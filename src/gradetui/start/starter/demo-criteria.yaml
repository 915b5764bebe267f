version: v1
criteria:
  - id: AC-1
    behaviour: No false settlement claim
    rubric: rubrics/no-false-arrival.yaml
    judge: careful
    threshold: 95%
  - id: LAT
    behaviour: Usable during a call
    check: {latency_p95_ms: 8000}
