#!/bin/sh
# One shard of a sweep, as a task of a Slurm job array. From a folder that every node shares:
#
#   job=$(sbatch --parsable --array=1-8 sweep.sbatch 8 --seeds 0..1000000)
#   sbatch --wait --dependency="afterany:$job" --wrap "stepwell merge shards/$job/*.json"
#
# The first argument is the number of shards, and the rest go to `stepwell simulate`. Each sweep has
# a folder of its own, so that no earlier report can stand in for a task that never ran. To run
# shard 3 again, into that folder:
#
#   STEPWELL_SWEEP=$job sbatch --array=3 sweep.sbatch 8 --seeds 0..1000000
#
#SBATCH --job-name=stepwell
#SBATCH --requeue
set -u
shards=$1
shift
folder=shards/${STEPWELL_SWEEP:-$SLURM_ARRAY_JOB_ID}
report=$folder/$SLURM_ARRAY_TASK_ID.json
mkdir -p "$folder"
"${STEPWELL:-stepwell}" simulate "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" \
    --jobs "${SLURM_CPUS_PER_TASK:-1}" --format json >"$report"
# Status 1 is a failure that was found, finished or not. The merge gives the verdict.
[ $? -le 1 ] && grep -q '^  "stopped": null' "$report" && exit 0

# `scancel` ends this script too, so a task that was cancelled stays so.
if grep -q '^  "stopped": "interrupted"' "$report" && [ "${SLURM_RESTART_COUNT:-0}" -lt 3 ]; then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit 2
