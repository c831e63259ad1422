# A sweep as an indexed Job, with one pod for each shard.
#
# It expects a ReadWriteMany claim called `stepwell` that holds the static binary as `stepwell`.
# Once the Job is complete, apply merge.yaml for the verdict.
apiVersion: batch/v1
kind: Job
metadata:
  name: stepwell-sweep
spec:
  completionMode: Indexed
  completions: 8 # The same as SHARDS.
  parallelism: 8
  backoffLimitPerIndex: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          image: busybox:1.37
          workingDir: /work
          env:
            - { name: SHARDS, value: "8" }
            - { name: SEEDS, value: "0..1000000" }
          command:
            - sh
            - -c
            # Status 1 is a finished shard that found a failure. Only an unfinished one is retried.
            - |
              shard=$(expr "$JOB_COMPLETION_INDEX" + 1)
              mkdir -p shards
              ./stepwell simulate --seeds "$SEEDS" --shard "$shard/$SHARDS" --jobs 2 \
                --format json > "shards/$shard.json"
              [ $? -le 1 ]
          resources:
            requests: { cpu: "2", memory: 256Mi }
          volumeMounts:
            - { name: work, mountPath: /work }
      volumes:
        - name: work
          persistentVolumeClaim: { claimName: stepwell }
