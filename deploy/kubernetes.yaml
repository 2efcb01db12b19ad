# Collectors that keep nothing, over your own PostgreSQL and bucket. Edit the ConfigMap and the
# image. docs/deployment.md makes the three Secrets.
apiVersion: v1
kind: ConfigMap
metadata:
  name: runfacts-projects
data:
  shop.toml: |
    [shared]
    project = "shop"
    database = "postgresql://runfacts@postgres.example/runfacts?sslmode=require"
    bucket = "evidence"
    endpoint = "https://objects.example"
  blog.toml: |
    [shared]
    project = "blog"
    database = "postgresql://runfacts@postgres.example/runfacts?sslmode=require"
    bucket = "evidence"
    endpoint = "https://objects.example"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runfacts
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: runfacts }
  template:
    metadata:
      labels: { app.kubernetes.io/name: runfacts }
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set RUNFACTS_PORT and its like.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: collector
          image: runfacts:0.2.0
          args:
            - serve
            - --json
            - --host=0.0.0.0
            - --projects=/etc/runfacts/projects
            - --tokens=/etc/runfacts/tokens
            - --store=/var/cache/runfacts
            - --tls-cert=/etc/runfacts/tls/tls.crt
            - --tls-key=/etc/runfacts/tls/tls.key
          env:
            - { name: XDG_STATE_HOME, value: /var/cache/runfacts/.state }
            - name: RUNFACTS_SHARED_DATABASE_PASSWORD_FILE
              value: /etc/runfacts/storage/database-password
            - { name: RUNFACTS_SHARED_ACCESS_KEY_FILE, value: /etc/runfacts/storage/access-key }
            - { name: RUNFACTS_SHARED_SECRET_KEY_FILE, value: /etc/runfacts/storage/secret-key }
          ports:
            - { name: grpc, containerPort: 4317 }
            - { name: https, containerPort: 4318 }
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            timeoutSeconds: 10
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: projects, mountPath: /etc/runfacts/projects, readOnly: true }
            - { name: tokens, mountPath: /etc/runfacts/tokens, readOnly: true }
            - { name: tls, mountPath: /etc/runfacts/tls, readOnly: true }
            - { name: storage, mountPath: /etc/runfacts/storage, readOnly: true }
            - { name: cache, mountPath: /var/cache/runfacts }
            - { name: temporary, mountPath: /tmp }
      volumes:
        - name: projects
          configMap:
            name: runfacts-projects
            items:
              - { key: shop.toml, path: shop/runfacts.toml }
              - { key: blog.toml, path: blog/runfacts.toml }
        - { name: tokens, secret: { secretName: runfacts-tokens, defaultMode: 0440 } }
        - { name: tls, secret: { secretName: runfacts-tls, defaultMode: 0440 } }
        - { name: storage, secret: { secretName: runfacts-storage, defaultMode: 0440 } }
        - { name: cache, emptyDir: { sizeLimit: 10Gi } }
        - { name: temporary, emptyDir: { sizeLimit: 2Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: runfacts
spec:
  selector: { app.kubernetes.io/name: runfacts }
  ports:
    - { name: grpc, port: 4317, targetPort: grpc }
    - { name: https, port: 4318, targetPort: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runfacts
spec:
  minAvailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: runfacts }
