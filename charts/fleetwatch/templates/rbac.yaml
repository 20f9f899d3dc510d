{{- if .Values.rbac.create }}
{{- $sources := .Values.discovery.sources }}
{{- $grants := dict "shards" (dict "namespace" .Release.Namespace) }}
{{- if include "fleetwatch.watchesItsOwnCluster" . }}
  {{- $_ := set $grants "spoke" (dict "namespace" .Values.watch.namespace) }}
  {{- if or .Values.watch.operators (not .Values.watch.namespace) }}
    {{- $_ := set $grants "operators" dict }}
  {{- end }}
  {{- if .Values.watch.controlPlanes }}
    {{- /* Each control plane has a namespace of its own, so no Role can cover them. */}}
    {{- $_ := set $grants "control-planes" dict }}
  {{- end }}
{{- end }}
{{- if or (has "capi" $sources) (has "argocd" $sources) }}
  {{- $_ := set $grants "secrets" (dict "namespace" .Values.discovery.namespace) }}
{{- end }}
{{- if has "clusterprofile" $sources }}
  {{- $_ := set $grants "clusterprofile" (dict "namespace" .Values.discovery.namespace) }}
{{- end }}
{{- if has "ocm" $sources }}
  {{- $_ := set $grants "ocm" dict }}
{{- end }}
{{- if eq .Values.auth.mode "kubernetes" }}
  {{- $_ := set $grants "reviews" dict }}
  {{- $_ := set $grants "reader" (dict "subjects" .Values.auth.readers) }}
{{- end }}
{{- $rules := include "fleetwatch.rules" . | fromYaml }}
{{- range $name, $grant := $grants }}
{{- include "fleetwatch.grant" (merge (dict "root" $ "name" $name "rules" (get $rules $name)) $grant) }}
{{- end }}
{{- end }}
