{{- /* A Subscription cannot add permissions. So each grant is also a ClusterRole that nothing binds until it is needed. */}}
{{- range $name, $rules := omit (include "fleetwatch.rules" . | fromYaml) "shards" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "fleetwatch.metadata" (dict "root" $ "suffix" (printf ":%s" $name)) }}
rules:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
