image:
  # Required. Build it with examples/docker/Dockerfile, and push it to a registry of your own.
  repository: ""
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The agent's INI file, section by section: see docs/agent.md and docs/backends.md. A null removes a section or a key,
# and a list repeats its key.
config:
  kubernetes:
    enabled: true
    # labels: team, app.kubernetes.io/component
  spool:
    path: /var/lib/rbperf/spool
  directory:
    path: /var/lib/rbperf/profiles
    max_size: 1G
  http:
    listen: 0.0.0.0:9494
    # Profiles need the token of tokenSecretName, below. /metrics needs no token, unless you set token_file yourself:
    # public_metrics: true
  # pyroscope:
  #   url: http://pyroscope.monitoring:4040
  #   # A token or a password goes over http:// only with:
  #   cleartext_secrets: true

# A Secret of your own, whose key `token` guards the profiles. Without one, the chart makes NAME-token, and keeps it over
# upgrades. Name one if you deploy with `helm template`, as Argo CD does, or each deploy makes a new token.
tokenSecretName: ""

# A Secret of your own, whose keys become files in /etc/rbperf-secrets.
secretName: ""

# On each node, for the spool and the profiles. It is mounted at /var/lib/rbperf.
hostPath: /var/lib/rbperf

# SYS_ADMIN is for kernels that require it to attach probes, and for perf_event_paranoid above 2: see docs/agent.md.
capabilities: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYS_NICE, SYS_RESOURCE, SYS_ADMIN]
privileged: false

resources:
  requests:
    cpu: 20m
    memory: 128Mi
  limits:
    memory: 512Mi

tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
priorityClassName: ""
podAnnotations: {}
# For example, to mount the Datadog agent's socket.
extraVolumes: []
extraVolumeMounts: []
extraEnv: []
