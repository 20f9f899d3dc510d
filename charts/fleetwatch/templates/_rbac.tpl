{{/*
A role and its binding to the pods. Takes root, name and rules, and optionally a namespace and more subjects.
Without a namespace, it is a ClusterRole.
*/}}
{{- define "fleetwatch.grant" -}}
{{- $role := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := printf "%s:%s" (include "fleetwatch.globalName" .root) .name -}}
{{- range $kind := list $role (printf "%sBinding" $role) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote $name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "fleetwatch.labels" $.root | nindent 4 }}
{{- if eq $kind $role }}
rules:
  {{- toYaml $.rules | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "fleetwatch.serviceAccountName" $.root | quote }}
    namespace: {{ $.root.Release.Namespace | quote }}
  {{- with $.subjects }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The grants that these values need, by name, each with its namespace and further subjects if it has any. */}}
{{- define "fleetwatch.grants" -}}
{{- $sources := .Values.discovery.sources }}
{{- $grants := dict "shards" (dict "namespace" .Release.Namespace) }}
{{- if include "fleetwatch.watchesItsOwnCluster" . }}
  {{- $_ := set $grants "spoke" (dict "namespace" .Values.watch.namespace) }}
  {{- if or .Values.watch.operators (not .Values.watch.namespace) }}
    {{- $_ := set $grants "operators" dict }}
  {{- end }}
  {{- if .Values.watch.controlPlanes }}
    {{- /* Each control plane has a namespace of its own, so no Role can cover them. */}}
    {{- $_ := set $grants "control-planes" dict }}
  {{- end }}
{{- end }}
{{- if or (has "capi" $sources) (has "argocd" $sources) }}
  {{- $_ := set $grants "secrets" (dict "namespace" .Values.discovery.namespace) }}
{{- end }}
{{- if has "clusterprofile" $sources }}
  {{- $_ := set $grants "clusterprofile" (dict "namespace" .Values.discovery.namespace) }}
{{- end }}
{{- if has "ocm" $sources }}
  {{- $_ := set $grants "ocm" dict }}
{{- end }}
{{- if eq .Values.auth.mode "kubernetes" }}
  {{- $_ := set $grants "reviews" dict }}
  {{- $_ := set $grants "reader" (dict "subjects" .Values.auth.readers) }}
{{- end }}
{{- toYaml $grants }}
{{- end }}

{{/* The rules of each grant, by its name. */}}
{{- define "fleetwatch.rules" -}}
shards:
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [{{ include "fleetwatch.fullname" . }}]
    verbs: [list, watch]
spoke:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [list, watch]
operators:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hypershift-operator-leader-elect, control-plane-operator-leader-elect]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [supported-versions]
    verbs: [list]
control-planes:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [hypershift.openshift.io]
    resources: [controlplanecomponents]
    verbs: [list]
secrets:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
clusterprofile:
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles]
    verbs: [list, watch]
ocm:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [list, watch]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [list, watch]
reviews:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
reader:
  - nonResourceURLs: [/fleetwatch, /metrics]
    verbs: [get]
{{- end }}
