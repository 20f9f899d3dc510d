{{/* The pod template. The OLM bundle makes its Deployments from it too. */}}
{{- define "fleetwatch.pod" -}}
{{- $inputs := (include "fleetwatch.inputs" . | fromYaml).inputs -}}
{{- $scheme := include "fleetwatch.scheme" . | upper -}}
metadata:
  labels:
    {{- merge (include "fleetwatch.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/config" (include "fleetwatch.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "fleetwatch.serviceAccountName" . | quote }}
  # A Service named fleetwatch would otherwise set FLEETWATCH_* variables, which fleetwatch reads as flags.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ add (int .Values.drainTimeoutSeconds) 15 }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $.Values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  topologySpreadConstraints:
    {{- with .Values.topologySpreadConstraints }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "fleetwatch.selectorLabels" $ | nindent 10 }}
    {{- end }}
    {{- end }}
  containers:
    - name: fleetwatch
      image: {{ include "fleetwatch.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        {{- include "fleetwatch.args" . | nindent 8 }}
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        {{- /* Server-side apply refuses a variable that is listed twice. */}}
        {{- $extraNames := list }}
        {{- range .Values.extraEnv }}{{ $extraNames = append $extraNames .name }}{{ end }}
        {{- if not (has "HOME" $extraNames) }}
        # Credential plugins keep their caches under HOME, and the root file system is read-only.
        - name: HOME
          value: /tmp
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - name: http
          containerPort: 8080
      # Allows five minutes for a slow node or volume. The liveness probe begins after this one passes.
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 5
        timeoutSeconds: 3
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range $inputs }}
        - {name: {{ .volume.name }}, mountPath: {{ .path }}, readOnly: true}
        {{- end }}
        {{- if .Values.persistence.enabled }}
        - {name: state, mountPath: /var/lib/fleetwatch}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    # For SQLite's temporary files and credential plugins' caches.
    - name: tmp
      emptyDir: {sizeLimit: 256Mi}
    {{- range $inputs }}
    {{- list .volume | toYaml | nindent 4 }}
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* Nothing here may depend on replicas: scaling must not restart the pods. */}}
{{- define "fleetwatch.args" -}}
- run
- --listen={{ .Values.listenAddress }}:8080
{{ include "fleetwatch.topologyArgs" . }}
- --copies={{ int .Values.copies }}
- --handover={{ int .Values.handoverSeconds }}s
- --drain-timeout={{ int .Values.drainTimeoutSeconds }}s
{{- range .Values.spokeSecrets }}
- --spoke-kubeconfig=/etc/fleetwatch/spokes/{{ . }}
{{- end }}
{{- range $spokes, $labels := .Values.spokeLabels }}
{{- range $key, $value := $labels }}
- {{ printf "--spoke-label=%s:%s=%s" $spokes $key $value | quote }}
{{- end }}
{{- end }}
{{- with .Values.spokeCapacity }}
- --spoke-capacity={{ int . }}
{{- end }}
{{- with .Values.discovery }}
{{- range .sources }}
- --discover={{ . }}
{{- end }}
{{- if and .sources .namespace }}
- --discover-namespace={{ .namespace }}
{{- end }}
{{- if and .sources .selector }}
- {{ printf "--discover-selector=%s" .selector | quote }}
{{- end }}
{{- if .allowExec }}
- --allow-exec
{{- end }}
{{- if .clusterProfileProviders }}
- --clusterprofile-provider-file=/etc/fleetwatch/config/providers.json
{{- end }}
{{- end }}
{{- with .Values.watch.namespace }}
- --namespace={{ . }}
{{- end }}
{{- with .Values.watch.selector }}
- {{ printf "--selector=%s" . | quote }}
{{- end }}
{{- if .Values.watch.controlPlanes }}
- --control-planes
{{- end }}
{{- range $label, $source := .Values.metricLabels }}
- {{ printf "--metric-label=%s=%s" $label $source | quote }}
{{- end }}
{{- if .Values.aroHcpMetrics }}
- --aro-hcp-metrics
{{- end }}
{{- if .Values.conditionRules }}
- --rules=/etc/fleetwatch/config/rules
{{- end }}
{{- include "fleetwatch.databaseArgs" . }}
{{- if .Values.persistence.enabled }}
- --state-dir=/var/lib/fleetwatch
{{- end }}
{{- if or .Values.persistence.enabled (.Values.database).existingSecret }}
{{- with .Values.persistence.retention }}
- {{ printf "--retention=%s" . | quote }}
{{- end }}
{{- with .Values.persistence.eventRetention }}
- {{ printf "--event-retention=%s" . | quote }}
{{- end }}
{{- end }}
{{- if ne .Values.auth.mode "none" }}
- --auth={{ .Values.auth.mode }}
- --auth-token-file=/etc/fleetwatch/auth/token
{{- end }}
{{- if .Values.tls.secretName }}
- --tls-cert=/etc/fleetwatch/tls/tls.crt
- --tls-key=/etc/fleetwatch/tls/tls.key
- --peer-ca=/etc/fleetwatch/tls/ca.crt
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* Empty without a database. After `helm upgrade --reuse-values` from 0.1.0, `database` and its defaults are absent. */}}
{{- define "fleetwatch.databaseArgs" -}}
{{- if (.Values.database).existingSecret }}
- --database-url-file=/etc/fleetwatch/database/{{ .Values.database.key | default "url" }}
{{- end }}
{{- if (.Values.database).passwordSecret }}
- --database-password-file=/etc/fleetwatch/database-password/{{ .Values.database.passwordKey | default "password" }}
{{- end }}
{{- end }}

{{/* Each read-only volume with its mount path. Whole directories are mounted, because a subPath mount gets no updates. */}}
{{- define "fleetwatch.inputs" -}}
inputs:
{{- range $i, $secret := .Values.spokeSecrets }}
- path: /etc/fleetwatch/spokes/{{ $secret }}
  volume:
    name: spokes-{{ $i }}
    secret:
      secretName: {{ quote $secret }}
{{- end }}
{{- if include "fleetwatch.config" . }}
- path: /etc/fleetwatch/config
  volume:
    name: config
    configMap:
      name: {{ include "fleetwatch.fullname" . }}
{{- end }}
{{- if eq .Values.auth.mode "token" }}
- path: /etc/fleetwatch/auth
  volume:
    name: auth
    secret:
      secretName: {{ quote .Values.auth.tokenSecret }}
{{- else if eq .Values.auth.mode "kubernetes" }}
{{- /* The token that shards send each other has its own audience, so it cannot be used against the API server. */}}
- path: /etc/fleetwatch/auth
  volume:
    name: auth
    projected:
      sources:
        - serviceAccountToken:
            audience: fleetwatch
            path: token
{{- end }}
{{- with .Values.tls.secretName }}
- path: /etc/fleetwatch/tls
  volume:
    name: tls
    secret:
      secretName: {{ quote . }}
{{- end }}
{{- with (.Values.database).existingSecret }}
- path: /etc/fleetwatch/database
  volume:
    name: database
    secret:
      secretName: {{ quote . }}
{{- end }}
{{- with (.Values.database).passwordSecret }}
- path: /etc/fleetwatch/database-password
  volume:
    name: database-password
    secret:
      secretName: {{ quote . }}
{{- end }}
{{- end }}

{{/* Checks across several values, which the schema cannot express. */}}
{{- define "fleetwatch.validate" -}}
{{- if and (eq .Values.auth.mode "token") (not .Values.auth.tokenSecret) -}}
{{- fail "auth.tokenSecret is required when auth.mode is token" -}}
{{- end -}}
{{- if and (eq .Values.auth.mode "none") (or .Values.auth.tokenSecret .Values.auth.readers) -}}
{{- fail "auth.tokenSecret and auth.readers have no effect while auth.mode is none" -}}
{{- end -}}
{{- if and (eq .Values.auth.mode "token") .Values.auth.readers -}}
{{- fail "auth.readers has no effect unless auth.mode is kubernetes" -}}
{{- end -}}
{{- if and (.Values.database).passwordSecret (not (.Values.database).existingSecret) -}}
{{- fail "database.existingSecret is required when database.passwordSecret is set" -}}
{{- end -}}
{{- if lt (int .Values.drainTimeoutSeconds) (int .Values.handoverSeconds) -}}
{{- fail "drainTimeoutSeconds must be at least handoverSeconds" -}}
{{- end -}}
{{- if .Values.serviceMonitor.enabled -}}
{{- $interval := .Values.serviceMonitor.interval -}}
{{- $seconds := mul (regexFind "[0-9]+" $interval | atoi) (ternary 60 1 (hasSuffix "m" $interval)) -}}
{{- if lt (int .Values.handoverSeconds) (int $seconds) -}}
{{- fail "handoverSeconds must be at least serviceMonitor.interval, or a rollout leaves gaps" -}}
{{- end -}}
{{- end -}}
{{- end }}
