version: v1
approved: {by: scripted, date: 2027-01-02, version: v1, sha256: 003391022d035308}
criteria:
- id: J
  rubric: rubrics/correct.yaml
  judge: scripted
  spot_check: true
