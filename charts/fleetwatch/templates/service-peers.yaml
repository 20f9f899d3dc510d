apiVersion: v1
kind: Service
{{ include "fleetwatch.metadata" (dict "root" . "suffix" "-peers" "labels" (dict "app.kubernetes.io/component" "peers")) }}
spec:
  clusterIP: None
  # A draining shard is not ready, but its peers and Prometheus must still reach it.
  publishNotReadyAddresses: true
  selector:
    {{- include "fleetwatch.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
