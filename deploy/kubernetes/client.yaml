# A client asks for no GPU. It mounts the socket's folder and its token, and nothing else.
apiVersion: v1
kind: Pod
metadata:
  name: alice
  namespace: arrayd
spec:
  # The node's daemon may still be starting.
  restartPolicy: OnFailure
  nodeSelector:
    nvidia.com/gpu.present: "true"
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: client
      # Put your own image and program here. They need no CUDA.
      image: arrayd:cuda
      command: [arrayd_demo]
      env:
        - {name: ARRAYD_TOKEN_FILE, value: /etc/arrayd/token/token}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        # The folder, not the socket: a restarted daemon makes a new one.
        - {name: socket, mountPath: /run/arrayd, readOnly: true}
        - {name: token, mountPath: /etc/arrayd/token, readOnly: true}
  volumes:
    - name: socket
      hostPath: {path: /run/arrayd, type: Directory}
    - name: token
      secret: {secretName: alice-token}
