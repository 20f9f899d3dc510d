{{/* Replaces the chart's file of this name. */}}

{{/* OLM puts every object in the namespace of the Subscription. */}}
{{- define "fleetwatch.namespace" -}}
{{- end }}

{{- define "fleetwatch.installerLabels" -}}
app.kubernetes.io/managed-by: olm
{{- end }}

{{/* Each Deployment adds its own index. The kubelet expands $(POD_NAMESPACE). */}}
{{- define "fleetwatch.topologyArgs" -}}
- --totals={{ int .Values.replicas }}
- --peer-url={{ include "fleetwatch.scheme" . }}://{{ include "fleetwatch.fullname" . }}-{index}.$(POD_NAMESPACE).svc:8080
{{- end }}

{{/* Values that the chart takes and a bundle cannot honour. */}}
{{- define "fleetwatch.validateBundle" -}}
{{- if lt (int .Values.replicas) 1 -}}
{{- fail "replicas must be 1 or more: a bundle has a Deployment for each" -}}
{{- end -}}
{{- if .Values.persistence.enabled -}}
{{- fail "persistence.enabled must be false: a bundle cannot hold volume claims" -}}
{{- end -}}
{{- if not (.Values.database).existingSecret -}}
{{- fail "database.existingSecret is required: a bundle keeps its history in PostgreSQL" -}}
{{- end -}}
{{- if or (not .Values.rbac.create) (not .Values.serviceAccount.create) .Values.serviceAccount.annotations -}}
{{- fail "rbac.create, serviceAccount.create and serviceAccount.annotations cannot be changed: OLM makes the account and its roles" -}}
{{- end -}}
{{- if .Values.auth.readers -}}
{{- fail (printf "auth.readers must be empty: bind the ClusterRole %s:reader after the install" (include "fleetwatch.fullname" .)) -}}
{{- end -}}
{{- end }}
