name: Gate

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      # This checks out the pull request merged into its base, so the base is the first parent.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: .venv/bin/hopbench peers install valgrind
      - run: make gate BASE=HEAD^1
      # A pull request from a fork may not comment, so it has only the job summary.
      - name: Show the result
        if: ${{ !cancelled() && hashFiles('build/gate/summary.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          cat build/gate/summary.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL_REQUEST" --body-file build/gate/summary.md --edit-last --create-if-none ||
            echo "No comment could be posted. The result is in the job summary."
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: gate
          path: build/gate
