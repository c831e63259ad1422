# Merges the shards of sweep.yaml. This Job succeeds only if the whole sweep passed.
#
#   sweep=$(kubectl get job stepwell-sweep -o jsonpath='{.metadata.uid}')
#   kubectl set env --local -f merge.yaml SWEEP="$sweep" -o yaml | kubectl create -f -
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
          command:
            - sh
            - -c
            - |
              folder=shards/${SWEEP:?set it to the uid of the Job stepwell-sweep}
              ./stepwell merge "$folder"/*.json --junit "$folder/sweep.xml"
          volumeMounts:
            - { name: work, mountPath: /work }
      volumes:
        - name: work
          persistentVolumeClaim: { claimName: stepwell }
