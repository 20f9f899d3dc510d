{{- range $index := until (int .Values.replicas) }}
---
apiVersion: v1
kind: Service
{{ include "fleetwatch.metadata" (dict "root" $ "suffix" (printf "-%d" $index) "labels" (dict "app.kubernetes.io/component" "peers")) }}
spec:
  # A draining shard is not ready, but its peers and Prometheus must still reach it.
  publishNotReadyAddresses: true
  selector:
    {{- include "fleetwatch.shardLabels" (dict "root" $ "index" $index) | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
{{- end }}
