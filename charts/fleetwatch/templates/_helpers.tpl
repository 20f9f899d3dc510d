{{/* 52 characters leave room for the revision hash that a StatefulSet puts in a label. */}}
{{- define "fleetwatch.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-fleetwatch" .Release.Name) (contains "fleetwatch" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "fleetwatch.globalName" -}}
{{ include "fleetwatch.fullname" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "fleetwatch.selectorLabels" -}}
app.kubernetes.io/name: fleetwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fleetwatch.labels" -}}
{{ include "fleetwatch.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{ include "fleetwatch.installerLabels" . }}
{{- end }}

{{/* Takes root, and optionally suffix, labels and annotations. */}}
{{- define "fleetwatch.metadata" -}}
metadata:
  name: {{ include "fleetwatch.fullname" .root }}{{ .suffix | default "" }}
  {{- with include "fleetwatch.namespace" .root }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- merge (include "fleetwatch.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "fleetwatch.serviceAccountName" -}}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) -}}
{{- fail "serviceAccount.name is required when serviceAccount.create is false" -}}
{{- end -}}
{{ .Values.serviceAccount.name | default (include "fleetwatch.fullname" .) }}
{{- end }}

{{- define "fleetwatch.scheme" -}}
{{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
{{- end }}

{{- define "fleetwatch.image" -}}
{{- with .Values.image -}}
{{- /* YAML makes a float of a tag such as 20260304. */ -}}
{{- $tag := ternary (int64 .tag) .tag (kindIs "float64" .tag) -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ $tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* Non-empty when the pods watch the cluster that they are in. */}}
{{- define "fleetwatch.watchesItsOwnCluster" -}}
{{ if not (or .Values.spokeSecrets .Values.discovery.sources) }}true{{ end }}
{{- end }}

{{/* The files of the ConfigMap; empty if there are none. */}}
{{- define "fleetwatch.config" -}}
{{- with .Values.conditionRules }}
rules: {{ toJson . }}
{{- end }}
{{- with .Values.discovery.clusterProfileProviders }}
providers.json: {{ dict "providers" . | toJson | toJson }}
{{- end }}
{{- end }}
