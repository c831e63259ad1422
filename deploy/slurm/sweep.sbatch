#!/bin/sh
# One shard of a sweep, as a task of a Slurm job array. From a folder that every node shares:
#
#   job=$(sbatch --parsable --array=1-8 sweep.sbatch 8 --seeds 0..1000000)
#   sbatch --wait --dependency="afterany:$job" --wrap 'stepwell merge shards/*.json'
#
# The first argument is the number of shards, and the rest go to `stepwell simulate`. To run shard
# 3 again, submit the same line with --array=3.
#
#SBATCH --job-name=stepwell
#SBATCH --requeue
set -u
shards=$1
shift
mkdir -p shards
"${STEPWELL:-stepwell}" simulate "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" \
    --jobs "${SLURM_CPUS_PER_TASK:-1}" --format json >"shards/$SLURM_ARRAY_TASK_ID.json"
# Status 1 is a finished shard that found a failure. The merge gives the verdict.
[ $? -le 1 ]
