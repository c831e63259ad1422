# A sweep as an indexed Job, with one pod for each shard.
#
# It expects a ReadWriteMany claim called `stepwell` that holds the static binary as `stepwell`.
# Reports go to a folder named by the Job's uid, so that no earlier one can stand in for a pod that
# never ran. Once the Job has ended, merge.yaml gives the verdict.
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
            - name: SWEEP
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']" }
          command:
            - sh
            - -c
            # Status 1 is a failure that was found. Only a shard that did not finish is retried.
            - |
              shard=$(expr "$JOB_COMPLETION_INDEX" + 1)
              report=shards/${SWEEP:?}/$shard.json
              mkdir -p "shards/$SWEEP"
              ./stepwell simulate --seeds "$SEEDS" --shard "$shard/$SHARDS" --jobs 2 \
                --format json > "$report"
              [ $? -le 1 ] && grep -q '^  "stopped": null' "$report"
          resources:
            requests: { cpu: "2", memory: 256Mi }
          volumeMounts:
            - { name: work, mountPath: /work }
      volumes:
        - name: work
          persistentVolumeClaim: { claimName: stepwell }
