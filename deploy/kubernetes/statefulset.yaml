apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamphi
  labels: {app.kubernetes.io/name: streamphi}
spec:
  serviceName: streamphi
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: streamphi}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamphi}
      # Annotations carry no token, so they need STREAMPHI_HTTP_OPEN_METRICS=true.
      # With a token, scrape with deploy/prometheus/kubernetes.yml.
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "16180"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # numba needs a writable cache, and an emptyDir hides the image's warm one.
        - name: warm-kernels
          image: streamphi
          command: [cp, -R, /var/cache/streamphi/., /cache/]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
      containers:
        - name: streamphi
          image: streamphi
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: STREAMPHI_MQTT_CLIENT_ID, value: $(POD)}
            - {name: STREAMPHI_CONFIG, value: /etc/streamphi/$(POD).toml}
          envFrom:
            - configMapRef: {name: streamphi-environment}
            # For STREAMPHI_MQTT_USERNAME, STREAMPHI_MQTT_PASSWORD and STREAMPHI_HTTP_TOKEN.
            - secretRef: {name: streamphi, optional: true}
          ports:
            - {name: http, containerPort: 16180}
          # A lost broker or a full disk fails readiness alone, since a restart would mend neither.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/streamphi}
            - {name: cache, mountPath: /var/cache/streamphi}
            - {name: config, mountPath: /etc/streamphi, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: streamphi-replicas}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
