{{- include "fleetwatch.validate" . -}}
apiVersion: apps/v1
kind: StatefulSet
{{ include "fleetwatch.metadata" (dict "root" .) }}
spec:
  {{- if not (kindIs "invalid" .Values.replicas) }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  serviceName: {{ include "fleetwatch.fullname" . }}-peers
  podManagementPolicy: Parallel
  # In a rollout, let each new pod finish its handover before the next pod is stopped.
  minReadySeconds: {{ add (int .Values.handoverSeconds) 10 }}
  selector:
    matchLabels:
      {{- include "fleetwatch.selectorLabels" . | nindent 6 }}
  template:
    {{- include "fleetwatch.pod" . | nindent 4 }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.persistence.size }}
  {{- end }}
