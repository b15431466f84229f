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
    timeout-minutes: 360
    permissions:
      contents: write
    steps:
      # From a shallow clone, asv would publish one point and say nothing.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - run: .venv/bin/hopbench peers install valgrind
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
          if [ -f "$RUNNER_TEMP/history/reruns.jsonl" ]; then
            touch results/asv/reruns.jsonl
            grep -vxFf results/asv/reruns.jsonl "$RUNNER_TEMP/history/reruns.jsonl" > "$RUNNER_TEMP/reruns" || true
            cat "$RUNNER_TEMP/reruns" >> results/asv/reruns.jsonl
          fi
      # A commit that breaks a benchmark is a result too, so the steps after these run all the same.
      - name: Measure the last commit
        run: .venv/bin/asv run --show-stderr HEAD^!
        continue-on-error: true
      # GitHub drops a waiting run when a later push arrives, so the range starts at the last push that was measured.
      - name: Measure the commits before it, with the quick subset and the counts
        env:
          BEFORE: ${{ github.event.before }}
        run: |
          measured=$(git -C "$RUNNER_TEMP/history" log -1 --format=%s 2>/dev/null | cut -d' ' -f2)
          for start in "$measured" "$BEFORE" HEAD^; do
            git merge-base --is-ancestor "$start" HEAD 2>/dev/null && break
          done
          git rev-list --first-parent "$start..HEAD^" > "$RUNNER_TEMP/commits"
          if [ -s "$RUNNER_TEMP/commits" ]; then
            subset=$(.venv/bin/python -c 'import benchmarks; print(benchmarks.QUICK)')
            .venv/bin/asv run --show-stderr --bench "$subset" --bench '^counts' "HASHFILE:$RUNNER_TEMP/commits"
          fi
        timeout-minutes: 180
        continue-on-error: true
      - name: Rerun the timed steps, to confirm or refute them
        run: .venv/bin/hopbench history --confirm
        timeout-minutes: 60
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
      - uses: actions/upload-pages-artifact@v5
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
        uses: actions/deploy-pages@v5
