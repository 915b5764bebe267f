version: v1
approved:
  by: Example approver
  date: '2020-01-01'
criteria:
- id: J
  rubric: rubrics/correct.yaml
  judge: scripted
  spot_check: true
