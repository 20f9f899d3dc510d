apiVersion: v1
kind: Service
{{ include "fleetwatch.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "fleetwatch.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: http
      appProtocol: {{ include "fleetwatch.scheme" . }}
