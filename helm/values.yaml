image:
  # Where you pushed the image that the Dockerfile builds.
  repository: millrace
  # Empty means the chart's appVersion, with "-cuda" after it if gpus is not 0.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one pod, or autoscaling, joins the pods in a cluster.
replicaCount: 1

# NVIDIA GPUs for each pod.
gpus: 0

# The heap and every default memory limit are shares of limits.memory.
resources:
  requests:
    cpu: "2"
  limits:
    memory: 8Gi

auth:
  # A Secret of yours with the key "token". Without one, the chart makes a Secret.
  existingSecret: ""
  # Empty means a random token, which upgrades keep.
  token: ""
  # An OAuth2 issuer whose JWTs are accepted as well.
  jwtIssuerUri: ""

# Any property of docs/configuration.md, such as millrace.limits.run-time: 5m
properties: {}

# How long running programs may go on once a pod is told to stop.
drainSeconds: 30

store:
  # A volume for each pod. Without it, models last only as long as some pod does.
  persistent: true
  # Each pod holds all kept versions of every model.
  size: 8Gi
  storageClass: ""

# Models that are served from files, in folders NAME/VERSION/.
modelDirectory:
  # Any volume that all pods can read, such as {persistentVolumeClaim: {claimName: models}}.
  volume: {}
  subPath: ""

cluster:
  # A Secret of yours with the key "secret". Without one, the chart makes a Secret, which upgrades keep.
  existingSecret: ""

service:
  type: ClusterIP
  port: 8080
  grpcPort: 9080

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Lets only the release's own pods reach the cluster port.
networkPolicy:
  enabled: true

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  # The autoscaler follows whichever asks for more pods. 0 leaves one out.
  targetCpuPercent: 70
  # Requests that wait for a model, for each pod. It needs a custom metrics adapter.
  targetQueuedRequests: 0
  # millrace_model_active_requests also counts those that run, and models that do not batch.
  queueMetric: millrace_model_queued_requests

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
