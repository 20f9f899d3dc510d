{{- if .Values.prometheusRule.enabled -}}
{{- $values := .Values.prometheusRule -}}
{{- $rules := .Files.Get "rules/fleetwatch.yaml" | replace "99.95" (toString ($values.availabilityObjective | default 99.95)) -}}
{{- $groups := ($rules | replace "docs/runbook.md" $values.runbookUrl | fromYaml).groups -}}
{{- if and $values.aroHcp (not .Values.aroHcpMetrics) -}}
  {{- $groups = concat $groups (.Files.Get "rules/aro-hcp.yaml" | fromYaml).groups -}}
{{- end -}}
{{- $unmatched := $values.disabledAlerts -}}
{{- range $group := $groups -}}
  {{- $kept := list -}}
  {{- range .rules -}}
    {{- if has .alert $values.disabledAlerts -}}
      {{- $unmatched = without $unmatched .alert -}}
    {{- else -}}
      {{- $kept = append $kept . -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set $group "rules" $kept -}}
{{- end -}}
{{- with $unmatched -}}
  {{- fail (printf "prometheusRule.disabledAlerts: there is no alert %s" (join ", " .)) -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "fleetwatch.metadata" (dict "root" . "labels" $values.labels) }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
