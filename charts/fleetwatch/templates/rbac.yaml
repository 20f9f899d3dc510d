{{- if .Values.rbac.create }}
{{- $grants := include "fleetwatch.grants" . | fromYaml }}
{{- $rules := include "fleetwatch.rules" . | fromYaml }}
{{- range $name, $grant := $grants }}
{{- include "fleetwatch.grant" (merge (dict "root" $ "name" $name "rules" (get $rules $name)) $grant) }}
{{- end }}
{{- end }}
