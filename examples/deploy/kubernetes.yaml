# An application with Tiercel as a native sidecar, which needs Kubernetes 1.29 or later. It starts
# before the application and stops after it.
#
# Push the two images to your registry and name them below. Then:
#   kubectl create secret generic shop --from-literal=mysql-url=mysql://cache:PASSWORD@db:3306/shop \
#     --from-literal=mysql-dsn='shop:PASSWORD@tcp(db:3306)/shop' --from-literal=upstream-url=redis://redis:6379
#   kubectl create configmap shop-tiercel --from-file=examples/shop/tiercel.yaml
#   kubectl apply -f examples/deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9379"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: tiercel
          image: tiercel
          restartPolicy: Always   # makes it a sidecar
          # Clients connect on the pod's loopback. Only probes and metrics are open to the cluster.
          args: [--config, /etc/tiercel/tiercel.yaml, --admin, "0.0.0.0:9379"]
          env:
            - name: TIERCEL_MYSQL
              valueFrom:
                secretKeyRef: {name: shop, key: mysql-url}
            # The pods share sessions and stock, so those live in Redis. An application that only
            # caches rows needs no upstream: set TIERCEL_PERSISTENCE to none in its place.
            - name: TIERCEL_UPSTREAM
              valueFrom:
                secretKeyRef: {name: shop, key: upstream-url}
          ports:
            - {name: admin, containerPort: 9379}
          startupProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}   # max_memory follows this
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Without subPath, so that an edit reloads the policies.
            - {name: config, mountPath: /etc/tiercel, readOnly: true}
            # For the reply to a write that does not fit in memory.
            - {name: scratch, mountPath: /data}
      containers:
        - name: shop
          image: shop
          env:
            - name: MYSQL_DSN
              valueFrom:
                secretKeyRef: {name: shop, key: mysql-dsn}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: shop-tiercel}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: {app: shop}
  ports:
    - {port: 80, targetPort: http}
