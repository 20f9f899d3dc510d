{{/* What is true only when Helm installs. The OLM bundle has its own version of this file. */}}

{{- define "fleetwatch.namespace" -}}
{{ .Release.Namespace }}
{{- end }}

{{- define "fleetwatch.installerLabels" -}}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* How a shard learns its place in the fleet, and finds its peers. */}}
{{- define "fleetwatch.topologyArgs" -}}
{{- $name := include "fleetwatch.fullname" . -}}
- --statefulset={{ .Release.Namespace }}/{{ $name }}
- --peer-url={{ include "fleetwatch.scheme" . }}://{{ $name }}-{index}.{{ $name }}-peers.{{ .Release.Namespace }}.svc:8080
{{- end }}
