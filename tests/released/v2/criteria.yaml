version: v1
approved: {by: scripted, date: 2027-01-02, version: v1, sha256: 587fd077d3a33f27}
criteria:
- id: J
  rubric: rubrics/correct.yaml
  judge: scripted
  spot_check: true
