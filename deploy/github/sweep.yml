# A sweep as a matrix, with one job for each shard. Copy it to .github/workflows/, and change the
# build step if the binary is your own.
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
      - uses: actions/checkout@v4
      - run: cargo build --release --locked --bin stepwell
      - uses: actions/upload-artifact@v4
        with: { name: binary, path: target/release/stepwell }

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/download-artifact@v4
        with: { name: binary }
      # Status 1 is a finished shard that found a failure. The merge gives the verdict.
      - env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          chmod +x stepwell
          ./stepwell simulate --seeds 0..1000000 --shard "$SHARD/$SHARDS" --format json \
            > "shard-$SHARD.json" || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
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
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - run: chmod +x stepwell && ./stepwell merge shard-*.json
