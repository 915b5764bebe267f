# Copy this to .github/workflows/. It expects criteria.yaml, calibrations/, decisions/ and the cases
# in the repository, and gradetui among the pinned requirements.
name: Release gate

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *" # nightly too, as a hosted model can change with no commit

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt

      - name: Replay the cases
        # Exit 3 means that some calls gave no output. The gate reports those as unknown.
        run: >
          gradetui run candidate cases/v1.jsonl --target app:answer
          --candidate "$GITHUB_SHA" --model claude-sonnet-5-5
          || test $? -eq 3

      - name: Decide
        # Any exit code but 0 fails the job, so an unknown blocks as a failure does.
        # With `baseline: last` in the criteria, max_drop is held to the last kept release.
        # Add --no-text if people who can read this repository may not read the outputs.
        run: >
          gradetui gate criteria.yaml candidate --run-judges --keep
          --junit reports/gate.xml --markdown reports/gate.md --html reports/gate.html
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - name: Show the decision
        if: ${{ !cancelled() && hashFiles('reports/gate.md') != '' }}
        run: cat reports/gate.md >> "$GITHUB_STEP_SUMMARY"

      # When this candidate ships, commit its new file in decisions/: it is the next baseline.
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: release-gate
          path: |
            reports/
            decisions/
