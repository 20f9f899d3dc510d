{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "fleetwatch.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  # Select only the headless Service, so that each pod is scraped once.
  selector:
    matchLabels:
      {{- include "fleetwatch.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: peers
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: http
      scheme: {{ include "fleetwatch.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      # The namespace label is the HostedCluster's, not the pod's.
      honorLabels: true
      {{- if .Values.auth.tokenSecret }}
      authorization:
        credentials: {name: {{ quote .Values.auth.tokenSecret }}, key: token}
      {{- else if eq .Values.auth.mode "kubernetes" }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      {{- with .Values.tls.secretName }}
      tlsConfig:
        serverName: {{ include "fleetwatch.fullname" $ }}.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
{{- end }}
