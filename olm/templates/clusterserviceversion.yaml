{{- include "fleetwatch.validate" . -}}
{{- include "fleetwatch.validateBundle" . -}}
{{- $name := include "fleetwatch.fullname" . -}}
{{- $image := include "fleetwatch.image" . -}}
{{- $table := include "fleetwatch.rules" . | fromYaml -}}
{{- $rules := list -}}
{{- /* A grant in one namespace is left for the installer to bind: OLM would make it in fleetwatch's own, or in all. */ -}}
{{- range $grant, $scope := include "fleetwatch.grants" . | fromYaml -}}
  {{- if not $scope.namespace }}{{ $rules = concat $rules (get $table $grant) }}{{ end -}}
{{- end -}}
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: fleetwatch.v{{ .Chart.AppVersion }}
  labels:
    operatorframework.io/os.linux: supported
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
  annotations:
    alm-examples: "[]"
    capabilities: Basic Install
    categories: Monitoring
    containerImage: {{ quote $image }}
    description: {{ quote .Chart.Description }}
    operatorframework.io/suggested-namespace: {{ quote .Release.Namespace }}
    # A mirror serves an image only to those who name it by digest.
    features.operators.openshift.io/disconnected: {{ not (empty .Values.image.digest) | quote }}
    features.operators.openshift.io/proxy-aware: "true"
    {{- range list "fips-compliant" "tls-profiles" "token-auth-aws" "token-auth-azure" "token-auth-gcp" }}
    features.operators.openshift.io/{{ . }}: "false"
    {{- end }}
spec:
  displayName: fleetwatch
  version: {{ quote .Chart.AppVersion }}
  minKubeVersion: {{ regexFind "[0-9]+\\.[0-9]+\\.[0-9]+" .Chart.KubeVersion | quote }}
  maturity: alpha
  provider:
    name: fleetwatch
  keywords: {{ toJson .Chart.Keywords }}
  icon:
    - mediatype: image/svg+xml
      base64data: {{ .Files.Get "icon.svg" | b64enc }}
  description: |
    fleetwatch watches the HostedClusters and NodePools of OpenShift hosted control planes, on one management cluster or
    on many. It serves their health as Prometheus metrics, an HTTP API and a web page. It only reads, and has no custom
    resources: installing it starts {{ int .Values.replicas }} shards behind the Service `{{ $name }}`.

    ## Before you install

    History is kept in PostgreSQL. In the namespace that you install into, create the Secret
    `{{ .Values.database.existingSecret }}` with the database's URL under the key `{{ .Values.database.key | default "url" }}`. No pod starts without it.

    ## Configuration

    Every flag is also a `FLEETWATCH_*` variable, which the Subscription's `config.env` can set.
    {{- if include "fleetwatch.watchesItsOwnCluster" . }}
    Until you name other spokes, fleetwatch watches the cluster that it runs in.
    {{- end }}
    {{- if eq .Values.auth.mode "none" }}
    Until you turn on authentication, anyone who can reach the pods can read the fleet's state.
    {{- end }}
    See `docs/olm.md` in the source.
  # An OperatorGroup's targets do not narrow what is watched, so the two modes that promise that are not supported.
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
  relatedImages:
    - name: fleetwatch
      image: {{ quote $image }}
  install:
    strategy: deployment
    spec:
      # OLM makes the service account only if it is named here, so the entry stays when it has no rules.
      clusterPermissions:
        - serviceAccountName: {{ include "fleetwatch.serviceAccountName" . | quote }}
          rules:
            {{- toYaml $rules | nindent 12 }}
      deployments:
        {{- range $index := until (int .Values.replicas) }}
        - name: {{ $name }}-{{ $index }}
          label:
            {{- include "fleetwatch.labels" $ | nindent 12 }}
          spec:
            {{- include "fleetwatch.deployment" (dict "root" $ "index" $index) | nindent 12 }}
        {{- end }}
