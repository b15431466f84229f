name: Gate

on:
  pull_request:

permissions:
  contents: read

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
      - uses: ./.github/actions/setup
      - run: make gate BASE=HEAD^1
      - name: Show the summary
        if: always() && hashFiles('build/gate/summary.md') != ''
        run: cat build/gate/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: build/gate
