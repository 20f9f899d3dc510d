{{/* Nothing here may depend on replicas: scaling must not restart the pods. */}}
{{- define "fleetwatch.args" -}}
{{- $name := include "fleetwatch.fullname" . -}}
- run
- --listen={{ .Values.listenAddress }}:8080
- --statefulset={{ .Release.Namespace }}/{{ $name }}
- --peer-url={{ include "fleetwatch.scheme" . }}://{{ $name }}-{index}.{{ $name }}-peers.{{ .Release.Namespace }}.svc:8080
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
