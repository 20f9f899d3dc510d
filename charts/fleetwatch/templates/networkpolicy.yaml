{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "fleetwatch.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "fleetwatch.selectorLabels" . | nindent 6 }}
  # Egress stays open: spokes and the database can be anywhere.
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: http
      from:
        - podSelector:
            matchLabels:
              {{- include "fleetwatch.selectorLabels" . | nindent 14 }}
        {{- with .Values.networkPolicy.from }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
