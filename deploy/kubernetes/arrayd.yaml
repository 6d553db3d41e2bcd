# A daemon on each GPU node. It needs NVIDIA's device plugin, the secret arrayd-tokens, and your
# registry in front of the image's name: see docs/operations.md.
apiVersion: v1
kind: Namespace
metadata:
  name: arrayd
  labels:
    # The stricter levels forbid hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: arrayd
  namespace: arrayd
data:
  # deploy/arrayd.conf explains every key.
  arrayd.conf: |
    device = cuda:0
    state-dir = /var/lib/arrayd
    log-format = json
    metrics-listen = 0.0.0.0:9742
    # Pods run as any user. Mounting the folder lets one in, and its token says who it is.
    socket-mode = 666
    token-file = /etc/arrayd/tokens/tokens
    anonymous = false

    # Root in a pod is not the node's administrator.
    [tenant."uid:0"]
    admin = false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: arrayd
  namespace: arrayd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: arrayd
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # The old pod has to give up the GPU and the socket first.
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: arrayd
      annotations:
        kubectl.kubernetes.io/default-container: arrayd
        prometheus.io/scrape: "true"
        prometheus.io/port: "9742"
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        runAsGroup: 7420
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet makes a node's folders for root, and fsGroup does not apply to them.
        - name: own-folders
          image: arrayd:cuda
          command: [chown, "7420:7420", /run/arrayd, /var/lib/arrayd]
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          volumeMounts:
            - {name: socket, mountPath: /run/arrayd}
            - {name: state, mountPath: /var/lib/arrayd}
      containers:
        - name: arrayd
          image: arrayd:cuda
          command: [arrayd, --config, /etc/arrayd/config/arrayd.conf]
          ports:
            - {name: metrics, containerPort: 9742}
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
            limits:
              nvidia.com/gpu: 1
              # Arrays on the host, and those spilled there, stay within this.
              memory: 16Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # Every persisted byte is checked before the daemon listens.
          startupProbe:
            exec:
              command: [arrayctl, health]
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 900
          readinessProbe:
            exec:
              command: [arrayctl, health]
            timeoutSeconds: 10
          livenessProbe:
            exec:
              command: [arrayctl, health]
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: socket, mountPath: /run/arrayd}
            - {name: state, mountPath: /var/lib/arrayd}
            - {name: config, mountPath: /etc/arrayd/config, readOnly: true}
            - {name: tokens, mountPath: /etc/arrayd/tokens, readOnly: true}
      volumes:
        - name: socket
          hostPath: {path: /run/arrayd, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/arrayd, type: DirectoryOrCreate}
        - name: config
          configMap: {name: arrayd}
        - name: tokens
          secret: {secretName: arrayd-tokens}
