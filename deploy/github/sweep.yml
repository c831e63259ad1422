# A sweep as a matrix, with one job for each shard. Copy it to .github/workflows/, and change the
# build step if the binary is your own. Artifacts belong to one run, so no sweep sees another's.
name: Sweep
on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: cargo build --release --locked --bin stepwell
      - uses: actions/upload-artifact@v7
        with: { name: binary, path: target/release/stepwell }

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/download-artifact@v8
        with: { name: binary }
      # Status 1 is a failure that was found, and the merge gives the verdict. A shard that did not
      # finish fails here, so that "Re-run failed jobs" runs it again.
      - env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          chmod +x stepwell
          ./stepwell simulate --seeds 0..1000000 --shard "$SHARD/$SHARDS" --format json \
            > "shard-$SHARD.json" || [ $? = 1 ]
          grep -q '^  "stopped": null' "shard-$SHARD.json"
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          overwrite: true
          path: |
            shard-*.json
            stepwell-out/

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with: { merge-multiple: true }
      - run: chmod +x stepwell && ./stepwell merge shard-*.json
