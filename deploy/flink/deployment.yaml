# For Flink's Kubernetes operator, 1.16.1 or later. docs/deployment.md has the steps.
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: streamphi
spec:
  image: streamphi-flink:latest
  flinkVersion: v2_3
  serviceAccount: flink  # The operator's Helm chart makes it.
  flinkConfiguration:
    python.executable: /opt/streamphi/bin/python
    python.client.executable: /opt/streamphi/bin/python
    # In a process of its own, Python would be served on every interface.
    python.execution-mode: thread
    # A TaskManager has one Python, so more slots would only share its core.
    taskmanager.numberOfTaskSlots: "1"
    # Python's memory is outside the JVM's heap: limits.memory_mib, and room for the process itself.
    taskmanager.memory.task.off-heap.size: 1536m
    # For RocksDB. Flink's default, 40% of all, would leave no room for the line above.
    taskmanager.memory.managed.size: 512m
    # The most slots that the job can ever have. It can't be changed once there is state.
    pipeline.max-parallelism: "1440"
    state.backend.type: rocksdb
    execution.checkpointing.incremental: "true"
    # Outputs are committed at each checkpoint, so this is also how long they may wait.
    execution.checkpointing.interval: 10s
    execution.checkpointing.externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
    execution.checkpointing.dir: file:///var/lib/streamphi/checkpoints
    execution.checkpointing.savepoint-dir: file:///var/lib/streamphi/savepoints
    high-availability.type: kubernetes
    high-availability.storageDir: file:///var/lib/streamphi/ha
  jobManager:
    resource: {cpu: 1, memory: 3072m}
  taskManager:
    resource: {cpu: 2, memory: 4096m}
  podTemplate:
    spec:
      securityContext: {fsGroup: 9999, fsGroupChangePolicy: OnRootMismatch}  # The image's user.
      containers:
        - name: flink-main-container  # Any other name would make a sidecar.
          env:
            - {name: TZ, value: UTC}  # For the hour and the weekday.
          volumeMounts:
            - {name: config, mountPath: /etc/streamphi, readOnly: true}
            - {name: state, mountPath: /var/lib/streamphi}
      volumes:
        - {name: config, configMap: {name: streamphi-flink}}
        - {name: state, persistentVolumeClaim: {claimName: streamphi-flink}}
  job:
    jarURI: local:///opt/flink/opt/flink-python-2.3.0.jar
    entryClass: org.apache.flink.client.python.PythonDriver
    args:
      - -pym
      - streamphi.flink
      - --tables
      - /etc/streamphi/tables.sql
      - --config
      - /etc/streamphi/streamphi.toml
    parallelism: 2
    upgradeMode: savepoint  # With "stateless", each change here would forget every stream.
---
# Every pod writes checkpoints here. A large job does better with an object store.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: streamphi-flink
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
