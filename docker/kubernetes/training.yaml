# The text encoder is downloaded once, and kept here.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tandem-cache
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
---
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
          # Most shared volumes ignore fsGroup, and start out writable by root alone.
          initContainers:
            - name: own-artifacts
              image: tandem
              command: [sh, -c, drop-root.sh test -w /artifacts || chown 10001:10001 /artifacts]
              securityContext: {runAsUser: 0, runAsNonRoot: false}
              volumeMounts:
                - {name: artifacts, mountPath: /artifacts}
          containers:
            - name: training
              image: tandem
              args: [sh, -c, tandem train --from-store --if-no-worse && tandem models prune]
              envFrom:
                - configMapRef: {name: tandem}
                - secretRef: {name: tandem}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: artifacts, mountPath: /artifacts}
                - {name: cache, mountPath: /cache}
          volumes:
            - name: artifacts
              persistentVolumeClaim: {claimName: tandem-artifacts}
            - name: cache
              persistentVolumeClaim: {claimName: tandem-cache}
