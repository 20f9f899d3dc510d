{{/* Takes root and index. */}}
{{- define "fleetwatch.shardLabels" -}}
{{ include "fleetwatch.selectorLabels" .root }}
shard: {{ quote .index }}
{{- end }}

{{/* The spec of one shard's Deployment, made from the chart's pod template. Takes root and index. */}}
{{- define "fleetwatch.deployment" -}}
{{- $labels := include "fleetwatch.shardLabels" . | fromYaml -}}
{{- $pod := include "fleetwatch.pod" .root | fromYaml -}}
{{- $_ := set $pod.metadata "labels" (merge (deepCopy $labels) $pod.metadata.labels) -}}
{{- $_ := set $pod.spec "affinity" (include "fleetwatch.onePodAtATime" (dict "labels" $labels "affinity" $pod.spec.affinity) | fromYaml) -}}
{{- $container := first $pod.spec.containers -}}
{{- $settings := include "fleetwatch.argsAsVariables" (dict "container" $container "extraArgs" .root.Values.extraArgs) | fromYaml -}}
{{- $_ := set $container "args" (append $settings.args (printf "--index=%d" .index)) -}}
{{- $_ := set $container "env" $settings.env -}}
replicas: 1
# A rolling update would start a second pod with this index while the first still runs.
strategy:
  type: Recreate
selector:
  matchLabels:
    {{- toYaml $labels | nindent 4 }}
template:
  {{- toYaml $pod | nindent 2 }}
{{- end }}

{{/*
Takes labels and affinity, and adds a rule to that affinity.

A ReplicaSet replaces an evicted pod at once, while that pod still drains. Two processes with one index would answer
behind one Service, and record the same events twice. Every Linux node has the same kubernetes.io/os, so with this rule
the scheduler holds the new pod back until the old one is gone, as a StatefulSet does.
*/}}
{{- define "fleetwatch.onePodAtATime" -}}
{{- $affinity := .affinity | default dict -}}
{{- $rule := dict "topologyKey" "kubernetes.io/os" "labelSelector" (dict "matchLabels" .labels) -}}
{{- $rules := append (dig "podAntiAffinity" "requiredDuringSchedulingIgnoredDuringExecution" list $affinity) $rule -}}
{{- mergeOverwrite $affinity (dict "podAntiAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" $rules)) | toYaml -}}
{{- end }}

{{/*
Takes container and extraArgs, and gives the container's args and env.

A Subscription can replace variables but not arguments, and an argument wins over a variable. So each of the chart's
flags becomes its variable, except those that the bundle's Services and Deployments depend on.
*/}}
{{- define "fleetwatch.argsAsVariables" -}}
{{- $args := list -}}
{{- $variables := dict -}}
{{- range slice .container.args 0 (sub (len .container.args) (len .extraArgs)) -}}
  {{- $parts := splitn "=" 2 . -}}
  {{- if has $parts._0 (list "run" "--listen" "--totals") -}}
    {{- $args = append $args . -}}
  {{- else -}}
    {{- $name := printf "FLEETWATCH_%s" (trimPrefix "--" $parts._0 | replace "-" "_" | upper) -}}
    {{- $_ := set $variables $name (append (get $variables $name | default list) (ternary $parts._1 "true" (contains "=" .))) -}}
  {{- end -}}
{{- end -}}
{{- range .container.env }}{{ $_ := unset $variables .name }}{{ end -}}
args: {{ concat $args .extraArgs | toJson }}
env:
  # It comes first, because a value can refer only to the variables above it.
  - name: POD_NAMESPACE
    valueFrom:
      fieldRef:
        fieldPath: metadata.namespace
  {{- toYaml .container.env | nindent 2 }}
  {{- range $name, $values := $variables }}
  - name: {{ $name }}
    value: {{ join "," $values | toJson }}
  {{- end }}
{{- end }}
