{{- if .Values.prometheusRule.enabled -}}
{{- $values := .Values.prometheusRule -}}
{{- /* The placeholder keeps one objective from being taken for the other. */ -}}
{{- $rules := .Files.Get "rules/fleetwatch.yaml" | replace "(1 - 98 / 100)" "(1 - INSTALL_OBJECTIVE / 100)" -}}
{{- $rules = $rules | replace "99.95" (toString ($values.availabilityObjective | default 99.95)) -}}
{{- $rules = $rules | replace "INSTALL_OBJECTIVE" (toString ($values.installObjective | default 98)) -}}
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
