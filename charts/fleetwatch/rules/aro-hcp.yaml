# The series that ARO-HCP's own rules read, recorded from fleetwatch's. Load it beside fleetwatch.yaml.
groups:
  - name: fleetwatch-aro-hcp
    rules:
      # The current status of each condition, with the cluster's identifiers from the same shard.
      # The join names its labels, since --metric-label may add any to the _info series.
      - record: hostedcluster:fleetwatch_aro_hcp_status:max
        expr: |
          topk without (status) (1,
            max without (container, endpoint, instance, job, pod, service) (
              fleetwatch_hostedcluster_condition{type=~"Available|KubeAPIServerAvailable|Progressing|ValidAzureKMSConfig"}
              * on (instance, job, pod, spoke, namespace, exported_namespace, name) group_left (_id, subscription_id, resource_id)
                topk by (instance, job, pod, spoke, namespace, exported_namespace, name) (1,
                  label_replace(fleetwatch_hostedcluster_info, "_id", "$1", "id", "(.*)")
                )
            )
          )
          or ignoring (status) (
            hostedcluster:fleetwatch_aro_hcp_status:max
            and ignoring (namespace, exported_namespace, name, type, status, _id, subscription_id, resource_id) spoke:fleetwatch_gap:bool
          )
      # 1 for that status and 0 for the others. ARO-HCP calls a spoke "cluster".
      - record: hostedcluster:fleetwatch_aro_hcp_statuses:bool
        expr: |
          label_replace(
            hostedcluster:fleetwatch_aro_hcp_status:max{status=~"True|False|Unknown"}
            or label_replace(0 * hostedcluster:fleetwatch_aro_hcp_status:max{status!="True"}, "status", "True", "", "")
            or label_replace(0 * hostedcluster:fleetwatch_aro_hcp_status:max{status!="False"}, "status", "False", "", "")
            or label_replace(0 * hostedcluster:fleetwatch_aro_hcp_status:max{status!="Unknown"}, "status", "Unknown", "", ""),
            "cluster", "$1", "spoke", "(.*)"
          )
      - record: hostedClusterAPI_available
        expr: max without (spoke, type) (hostedcluster:fleetwatch_aro_hcp_statuses:bool{type="Available"})
      - record: hostedClusterAPI_kubeapiserver_available
        expr: max without (spoke, type) (hostedcluster:fleetwatch_aro_hcp_statuses:bool{type="KubeAPIServerAvailable"})
      - record: hostedClusterAPI_progressing
        expr: max without (spoke, type) (hostedcluster:fleetwatch_aro_hcp_statuses:bool{type="Progressing"})
      - record: hostedClusterAPI_valid_azure_kms_config
        expr: max without (spoke, type) (hostedcluster:fleetwatch_aro_hcp_statuses:bool{type="ValidAzureKMSConfig"})
