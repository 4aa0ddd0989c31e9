apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tandem-redis
spec:
  serviceName: tandem-redis
  selector:
    matchLabels: {app: tandem-redis}
  template:
    metadata:
      labels: {app: tandem-redis}
    spec:
      securityContext: {runAsUser: 999, fsGroup: 999}
      containers:
        - name: redis
          image: redis:7.4
          # A full Redis refuses writes, where one with no limit is killed. 4 GB holds the default
          # TANDEM_MAX_EVENTS. Rewriting the append-only file may need as much again.
          args: [--appendonly, "yes", --appendfsync, always, --maxmemory, 4gb, --maxmemory-policy, noeviction]
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 8Gi}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: tandem-redis
spec:
  selector: {app: tandem-redis}
  ports:
    - port: 6379
---
# This Redis has no password, so only Tandem's own pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tandem-redis
spec:
  podSelector:
    matchLabels: {app: tandem-redis}
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [tandem-api, tandem-training, tandem-admin]}
