# How many shards. The pods read the count from the StatefulSet, so `kubectl scale` works too.
# With null, Helm leaves the count as it is.
replicas: 2
# How many shards watch each spoke.
copies: 2
# How long two shards both export a spoke that moves between them. At least one scrape interval.
handoverSeconds: 60
# The longest that a terminating shard waits for other shards to take over its spokes.
drainTimeoutSeconds: 90
# Use "[::]" if pods have IPv6 addresses.
listenAddress: 0.0.0.0

image:
  # No image is published: push one to your registry, as docs/releasing.md says.
  repository: localhost/fleetwatch
  # The chart's appVersion if empty. Quote a tag that looks like a number, such as "1.0".
  tag: ""
  # "sha256:…". Overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Names of Secrets in the release's namespace. Each key is a kubeconfig. Keys can be added and removed
# while the pods run. With no Secrets and no discovery, the pods watch the cluster that they run in.
spokeSecrets: []
# Labels for the spokes whose names match each glob, as in {"east-*": {ring: canary}}.
spokeLabels: {}
# How many clusters a spoke is meant to hold, for the inventory and two alerts. ARO-HCP allows 60, and ACM 80.
spokeCapacity: null

discovery:
  # Any of capi, argocd, clusterprofile and ocm.
  sources: []
  # Search only this namespace. Set it for capi and argocd, or the pods may read every Secret on the hub.
  namespace: ""
  # Only the Secrets, ClusterProfiles and ManagedClusters that match this label selector.
  selector: ""
  # Run the credential plugins that discovered kubeconfigs name.
  allowExec: false
  # The credential plugins for ClusterProfiles: the `providers` of cluster-inventory-api's file.
  clusterProfileProviders: []

watch:
  # Only this namespace of each spoke.
  namespace: ""
  # Only HostedClusters that match this label selector.
  selector: ""
  # Also name the failing control-plane workload.
  controlPlanes: false
  # With a namespace, also grant the operators' Leases in every namespace, so that a stopped operator is noticed.
  # Without a namespace they are always granted.
  operators: false

# More labels for objects and their _info series, as in {team: "label:example.com/team"}.
metricLabels: {}
# Export the hostedClusterAPI_* series that ARO-HCP's rules read. prometheusRule.aroHcp then has no effect.
aroHcpMetrics: false
# The text of a --rules file, which adds to or overrides the condition catalogue.
conditionRules: ""

auth:
  # none, token or kubernetes.
  mode: none
  # A Secret with the key `token`. In mode token, every client must send this token.
  # In mode kubernetes it is optional, and only the ServiceMonitor uses it.
  tokenSecret: ""
  # In mode kubernetes, the RBAC subjects that may read the API, the page and the metrics.
  readers: []

tls:
  # A Secret with tls.crt, tls.key and ca.crt. The certificate must name
  # NAME.NAMESPACE.svc and *.NAME-peers.NAMESPACE.svc.
  secretName: ""

# Keeps history and last known state in PostgreSQL, where they outlive any pod.
# With neither a database nor persistence, each pod's history is in memory and ends with the pod.
database:
  # A Secret with the URL, as in postgres://fleetwatch:PASSWORD@db.example.com/fleetwatch?sslmode=verify-full.
  # All its keys are files in /etc/fleetwatch/database, so the URL can say sslrootcert=/etc/fleetwatch/database/ca.crt.
  existingSecret: ""
  key: url
  # A Secret with the password, if the URL has none. Both Secrets can change while the pods run.
  passwordSecret: ""
  passwordKey: password

# Keeps history and last known state on a volume claim for each pod. With a database, the claims are only mounted,
# so that you can import them.
persistence:
  enabled: false
  size: 2Gi
  storageClassName: ""
  # How long all history is kept, such as 90d, in a database too.
  # If empty, the intervals behind reports stay 400 days, and events 30.
  retention: ""
  # How long events alone are kept.
  eventRetention: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/runbook.md is served. Each alert links to its section.
  runbookUrl: docs/runbook.md
  # Names of alerts to leave out.
  disabledAlerts: []
  # The availability, in percent over 30 days, that the burn rates are measured against.
  availabilityObjective: 99.95
  # The share of installs, in percent, that should succeed.
  installObjective: 98
  # Also record the hostedClusterAPI_* series that ARO-HCP's rules read.
  aroHcp: false

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Who may connect besides the shards themselves: NetworkPolicy peers. Include Prometheus.
  from: []

podDisruptionBudget:
  enabled: true

rbac:
  create: true
serviceAccount:
  create: true
  # The release's full name if empty.
  name: ""
  annotations: {}

# For 200 spokes of 80 clusters on each pod. docs/performance.md says how to size other fleets.
resources:
  requests:
    cpu: 55m
    memory: 160Mi
  limits:
    memory: 480Mi

# No UID or fsGroup is fixed, since OpenShift assigns them. Elsewhere, a volume claim may need an fsGroup.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# If empty, pods prefer different nodes and zones.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# More flags of `fleetwatch run`, as in [--stale-after=1m].
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

fullnameOverride: ""
