# The evaluator service, with a user, a volume, a key and a network policy of its own. Edit the
# variables of `fill`, the evaluator's arguments and the image. docs/deployment.md makes the Secret.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: runfacts-evaluator
spec:
  # Its audit log has one writer.
  replicas: 1
  serviceName: runfacts-evaluator
  selector:
    matchLabels: { app.kubernetes.io/name: runfacts-evaluator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: runfacts-evaluator }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      # Kubernetes unmasks /proc only for a pod with a user namespace.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10002
        runAsGroup: 10002
        fsGroup: 10002
        # Or every start would open the private key to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: fill
          image: runfacts:0.2.0
          workingDir: /var/lib/evaluator
          command: [sh, -ec]
          args:
            - |
              test -e filled && exit
              umask 077
              rm -rf clone hidden
              git clone "$PROJECT" clone
              git clone "$HIDDEN" hidden
              (cd clone && sh -ec "$INSTALL")
              touch filled
          env:
            - { name: PROJECT, value: "https://git.example/shop.git" }
            - { name: HIDDEN, value: "https://git.example/hidden.git" }
            - name: INSTALL
              value: python -m venv .venv && .venv/bin/pip install -r requirements.txt pytest
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: evaluator, mountPath: /var/lib/evaluator }
            - { name: temporary, mountPath: /tmp }
      containers:
        - name: evaluator
          image: runfacts:0.2.0
          workingDir: /var/lib/evaluator/clone
          args:
            - evaluator
            - serve
            - --json
            - --host=0.0.0.0
            - --tls-cert=/etc/runfacts/tls/tls.crt
            - --tls-key=/etc/runfacts/tls/tls.key
            - --base=origin/main
            - --hidden=/var/lib/evaluator/hidden
            - --
            - .venv/bin/pytest
          env:
            - { name: RUNFACTS_EVALUATOR_HOME, value: /var/lib/evaluator/home }
          ports:
            - { name: https, containerPort: 4319 }
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            timeoutSeconds: 10
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 6Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            # Bubblewrap makes namespaces and mounts /proc, which the default profiles forbid.
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
            procMount: Unmasked
          volumeMounts:
            - { name: evaluator, mountPath: /var/lib/evaluator }
            - { name: tls, mountPath: /etc/runfacts/tls, readOnly: true }
            - { name: temporary, mountPath: /tmp }
      volumes:
        - { name: tls, secret: { secretName: runfacts-evaluator-tls, defaultMode: 0440 } }
        - { name: temporary, emptyDir: { sizeLimit: 10Gi } }
  volumeClaimTemplates:
    - metadata: { name: evaluator }
      spec:
        accessModes: [ReadWriteOncePod]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: runfacts-evaluator
spec:
  selector: { app.kubernetes.io/name: runfacts-evaluator }
  ports:
    - { name: https, port: 4319, targetPort: https }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runfacts-evaluator
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: runfacts-evaluator }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 4319 }]
  # Names, the git host and the package index. Narrow it with `to`.
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53 }, { port: 443 }]
