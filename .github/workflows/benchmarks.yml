name: Benchmarks

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      peers:
        description: Also install and measure the peers
        type: boolean
        default: false

permissions:
  contents: read

# Each run adds to the history that the last one left.
concurrency:
  group: benchmarks

jobs:
  measure:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: write
    steps:
      # From a shallow clone, asv would publish one point and say nothing.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - if: inputs.peers
        run: .venv/bin/hopbench peers install
      - name: Restore the history of earlier runs
        run: |
          if git rev-parse --verify --quiet origin/asv-results; then
            git worktree add -B asv-results "$RUNNER_TEMP/history" origin/asv-results
          else
            git worktree add --orphan -b asv-results "$RUNNER_TEMP/history"
          fi
          find "$RUNNER_TEMP/history" -mindepth 1 -maxdepth 1 -type d -exec cp -r {} results/asv/ \;
      # A commit that breaks a benchmark is a result too, so the steps after this one run all the same.
      - run: .venv/bin/asv run --show-stderr HEAD^!
        continue-on-error: true
      - name: Keep the history on the branch asv-results
        run: |
          cp -r results/asv/. "$RUNNER_TEMP/history"
          cd "$RUNNER_TEMP/history"
          git add --all
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Measure $GITHUB_SHA"
          git push origin asv-results
      - run: make dashboard
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/dashboard

  deploy:
    needs: measure
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
