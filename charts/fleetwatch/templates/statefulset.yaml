{{- include "fleetwatch.validate" . -}}
{{- $inputs := (include "fleetwatch.inputs" . | fromYaml).inputs -}}
{{- $scheme := include "fleetwatch.scheme" . | upper -}}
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
    metadata:
      labels:
        {{- merge (include "fleetwatch.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "fleetwatch.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "fleetwatch.serviceAccountName" . | quote }}
      # A Service named fleetwatch would otherwise set FLEETWATCH_* variables, which fleetwatch reads as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add (int .Values.drainTimeoutSeconds) 15 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "fleetwatch.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: fleetwatch
          image: {{ include "fleetwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "fleetwatch.args" . | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- /* Server-side apply refuses a variable that is listed twice. */}}
            {{- $extraNames := list }}
            {{- range .Values.extraEnv }}{{ $extraNames = append $extraNames .name }}{{ end }}
            {{- if not (has "HOME" $extraNames) }}
            # Credential plugins keep their caches under HOME, and the root file system is read-only.
            - name: HOME
              value: /tmp
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          # Allows five minutes for a slow node or volume. The liveness probe begins after this one passes.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $inputs }}
            - {name: {{ .volume.name }}, mountPath: {{ .path }}, readOnly: true}
            {{- end }}
            {{- if .Values.persistence.enabled }}
            - {name: state, mountPath: /var/lib/fleetwatch}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # For SQLite's temporary files and credential plugins' caches.
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        {{- range $inputs }}
        {{- list .volume | toYaml | nindent 8 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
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
