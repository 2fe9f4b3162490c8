# Set the image and the broker, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - service.yaml
  - statefulset.yaml

images:
  - name: streamphi
    newName: registry.example.com/streamphi
    newTag: 0.3.0

# One config file for each replica, named after its pod. Their topics must not overlap.
replicas:
  - {name: streamphi, count: 2}

configMapGenerator:
  - name: streamphi-replicas
    files:
      - streamphi-0.toml
      - streamphi-1.toml
  - name: streamphi-environment
    literals:
      - STREAMPHI_MQTT_URL=mqtt://mosquitto:1883
