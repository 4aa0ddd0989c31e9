apiVersion: batch/v1
kind: CronJob
metadata:
  name: tandem-training
spec:
  schedule: 0 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        metadata:
          labels: {app: tandem-training}
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          securityContext: {runAsNonRoot: true, fsGroup: 10001}
          containers:
            - name: training
              image: tandem
              args: [sh, -c, tandem train --from-store --if-no-worse && tandem models prune]
              envFrom:
                - configMapRef: {name: tandem}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: artifacts, mountPath: /artifacts}
          volumes:
            - name: artifacts
              persistentVolumeClaim: {claimName: tandem-artifacts}
