# Merges the shards of sweep.yaml. This Job succeeds only if the whole sweep passed.
apiVersion: batch/v1
kind: Job
metadata:
  name: stepwell-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: merge
          image: busybox:1.37
          workingDir: /work
          command: [sh, -c, ./stepwell merge shards/*.json --junit sweep.xml]
          volumeMounts:
            - { name: work, mountPath: /work }
      volumes:
        - name: work
          persistentVolumeClaim: { claimName: stepwell }
