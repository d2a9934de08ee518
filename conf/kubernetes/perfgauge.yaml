# One agent on each node, for Kubernetes 1.31 or later. Set `image`, then: kubectl apply -f FILE
# This has not run on a real cluster. docs/kubernetes.md gives the reason for each privilege.
apiVersion: v1
kind: Namespace
metadata:
  name: perfgauge
  labels:
    # No stricter level admits hostPID or a hostPath. The container itself is not privileged.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: perfgauge
  namespace: perfgauge
  labels:
    app.kubernetes.io/name: perfgauge
data:
  perfgauge.conf: |
    procfs   = "/host/proc"
    cgroupfs = "/host/sys/fs/cgroup"
    tracefs  = "/host/sys/kernel/tracing"
    pod_logs = "/host/var/log/pods"

    prometheus { listen = ":9779" }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perfgauge
  namespace: perfgauge
  labels:
    app.kubernetes.io/name: perfgauge
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: perfgauge
  updateStrategy:
    type: RollingUpdate
    # Two agents on a node would compete for its counters.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: perfgauge
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9779"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: registry.example/perfgauge:0.1.0
          args: [agent]
          env:
            - name: PERFGAUGE_HOSTNAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 9779}
          securityContext:
            # Kubernetes gives no capability to another user.
            runAsUser: 0
            runAsGroup: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                # Where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu, add
                # SYS_ADMIN, or set it to 2 on the nodes.
                - PERFMON             # any count or sample
                - IPC_LOCK            # the rings, whatever the runtime's limit on locked memory
                - SYS_PTRACE          # names in other containers
                - DAC_READ_SEARCH     # names in files that only their user may read
                - CHECKPOINT_RESTORE  # names in deleted libraries
                - SYSLOG              # names in the kernel
            seccompProfile: {type: RuntimeDefault}
            # The default profiles hide other processes' programs, whatever the capabilities.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          resources:
            # No limit on CPU: an agent that is held up loses records.
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          readinessProbe:
            httpGet: {path: /-/ready, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            periodSeconds: 30
            failureThreshold: 4
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/perfgauge, readOnly: true}
            - {name: run, mountPath: /run/perfgauge}
            - {name: state, mountPath: /var/lib/perfgauge}
            - name: proc
              mountPath: /host/proc
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: cgroup
              mountPath: /host/sys/fs/cgroup
              readOnly: true
              recursiveReadOnly: IfPossible
            - {name: tracing, mountPath: /host/sys/kernel/tracing, readOnly: true}
            - {name: pod-logs, mountPath: /host/var/log/pods, readOnly: true}
            # The image's own would give the node's uids the wrong names.
            - {name: users, mountPath: /etc/passwd, readOnly: true}
      volumes:
        - {name: config, configMap: {name: perfgauge}}
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        # History and baselines go with the pod. To keep them, use instead:
        #   hostPath: {path: /var/lib/perfgauge, type: DirectoryOrCreate}
        - {name: state, emptyDir: {sizeLimit: 512Mi}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: tracing, hostPath: {path: /sys/kernel/tracing, type: Directory}}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: users, hostPath: {path: /etc/passwd, type: File}}
