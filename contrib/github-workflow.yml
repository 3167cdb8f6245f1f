# An example for a project that uses wgslbuild: copy it to .github/workflows/kernels.yml.
# It expects wgslbuild in requirements.txt, the variable WGSLBUILD_CACHE_URL, and the secrets
# WGSLBUILD_CACHE_TOKEN and WGSLBUILD_CACHE_READ_TOKEN. With no URL, every step still works.
# In a project with no test cases, remove the two `wgslbuild test` commands.
name: kernels

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  CACHE: ${{ vars.WGSLBUILD_CACHE_URL }}

jobs:
  # Whoever writes to the cache is trusted, so only pushes get the token that can.
  shard:
    if: github.event_name == 'push' && vars.WGSLBUILD_CACHE_URL != ''
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1/2, 2/2]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - run: pip install -r requirements.txt
      - name: Validate and test this shard
        env:
          WGSLBUILD_CACHE_TOKEN: ${{ secrets.WGSLBUILD_CACHE_TOKEN }}
        run: |
          wgslbuild build --engine all --shard "$SHARD" --remote-cache "$CACHE"
          wgslbuild test --shard "$SHARD" --remote-cache "$CACHE"

  # It does whatever the shards did not, so the result never depends on the cache.
  check:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - run: pip install -r requirements.txt
      - name: Check the kernels and the committed digests
        env:
          WGSLBUILD_CACHE_TOKEN: ${{ secrets.WGSLBUILD_CACHE_READ_TOKEN }}
        run: >-
          wgslbuild build --check --engine all --format github
          --remote-cache "$CACHE" --remote-read-only
      - name: Run the test cases
        env:
          WGSLBUILD_CACHE_TOKEN: ${{ secrets.WGSLBUILD_CACHE_READ_TOKEN }}
        run: wgslbuild test --format github --remote-cache "$CACHE" --remote-read-only
      - name: Describe the pull request's changes
        if: github.event_name == 'pull_request'
        run: |
          git worktree add "$RUNNER_TEMP/base" HEAD^
          wgslbuild diff "$RUNNER_TEMP/base" --format markdown --fail-on-breaking >> "$GITHUB_STEP_SUMMARY"
      - name: Write SARIF
        if: ${{ !cancelled() && github.event_name == 'push' }}
        run: wgslbuild build --check --engine all --format sarif > "$RUNNER_TEMP/kernels.sarif"
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/kernels.sarif
      - if: github.ref_type == 'tag'
        run: wgslbuild release --to dist --engine all --version "${GITHUB_REF_NAME#v}"
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v7
        with:
          name: release
          path: dist/

  # The digests must not depend on the system. Dawn and the simulator need no GPU, whereas naga's
  # adapter on Windows may lack f16 and subgroups, which would fail `--engine all`.
  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: wgslbuild build --check --engine dawn --format github
      - run: wgslbuild test --engine sim --format github
