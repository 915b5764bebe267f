# Copy this to .github/workflows/. It expects criteria.yaml, calibrations/, decisions/ and the cases
# in the repository, and gradetui among the pinned requirements.
#
# To release: commit the file in decisions/ from the `release-gate` artifact of a job on main.
# To spot-check or review a run: copy its file from that artifact into sessions/.
# To clear a false alarm: send the page in the `outputs-to-check` artifact to an expert, run
# `gradetui merge ANSWERS.json`, and commit calibrations/ to the same branch.
# Main cannot read a branch's cache, so a merge gets new outputs, which those labels may not cover.
# To spare the expert a second sitting, release on the pull request's decision, or clear it on main.
name: Release gate

on:
  pull_request:
  merge_group: # a merge queue waits for every required check
  push:
    branches: [main] # pull requests can read only main's cache, which holds the baseline's outputs
  schedule:
    - cron: "17 3 * * *" # nightly too, as a hosted model can change with no commit

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash # which stops at a failure within a pipe too
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install
        run: pip install -r requirements.txt

      # A system words its answers anew each time, and people's labels are on the old words. So a
      # commit that adds only evidence keeps the candidate's name, and with it the same outputs.
      - name: Name the candidate
        run: |
          name=code-$(git ls-files --stage -- . ':!calibrations' ':!decisions' | sha256sum | cut -c-12)
          if [ "$GITHUB_EVENT_NAME" = schedule ]; then name=nightly-$GITHUB_RUN_ID; fi
          echo "CANDIDATE=$name" >> "$GITHUB_ENV"

      - name: Restore outputs and verdicts
        uses: actions/cache/restore@v6
        with:
          path: |
            sessions
            .gradetui
          key: gate-${{ env.CANDIDATE }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            gate-${{ env.CANDIDATE }}-
            gate-

      # A call that gives no output fails the job. Run it again, and only those calls are made.
      - name: Replay the cases
        id: replay
        run: >
          gradetui run "$CANDIDATE" cases/v1.jsonl --target app:answer
          --candidate "$CANDIDATE" --model claude-sonnet-5-5
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      # Any exit code but 0 fails the job, so an unknown blocks as a failure does.
      # If people who can read this repository may not read the outputs, add --no-text, and take
      # the session out of the artifact below.
      - name: Decide
        if: ${{ !cancelled() && steps.replay.outcome != 'skipped' }}
        run: |
          released=$(gradetui history criteria.yaml --json | python -c '
          import json, sys
          kept = [run["decision"] for run in json.load(sys.stdin)["runs"]]
          print(next((one["run"]["name"] for one in reversed(kept) if one["open"]), ""))')
          find sessions -name '*.db' -mtime +14 ! -name "$released.db" ! -name "$CANDIDATE.db" -delete
          old=()
          if [ -f "sessions/$released.db" ]; then old=(--baseline-outputs "$released"); fi
          gradetui gate criteria.yaml "$CANDIDATE" --run-judges --keep "${old[@]}" --pack to-check.html \
            --junit reports/gate.xml --markdown reports/gate.md --html reports/gate.html
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      # Also when the gate closes: that is when they are needed again.
      - name: Keep outputs and verdicts
        if: ${{ always() && steps.replay.outcome != 'skipped' }}
        uses: actions/cache/save@v6
        with:
          path: |
            sessions
            .gradetui
          key: gate-${{ env.CANDIDATE }}-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Show the decision
        if: ${{ !cancelled() && hashFiles('reports/gate.md') != '' }}
        run: cat reports/gate.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && hashFiles('reports/gate.md') != '' }}
        with:
          name: release-gate
          path: |
            reports
            decisions
            sessions/${{ env.CANDIDATE }}.db

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && hashFiles('to-check.html') != '' }}
        with:
          name: outputs-to-check
          path: to-check.html
