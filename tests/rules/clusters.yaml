# Each alert about clusters and pools, beside the neighbours that must not raise it.
rule_files:
  - ../../charts/fleetwatch/rules/fleetwatch.yaml
evaluation_interval: 1m
tests:
  - name: an outage alerts with its cause, a blip and a silenced cluster do not
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x30
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x30
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x30
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x19 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: _x20 1x10
      - series: fleetwatch_hostedcluster_cause_info{pod="a", spoke="east", namespace="clusters", name="oak", type="EtcdAvailable", reason="EtcdWaitingForQuorum", owner="operator"}
        values: 1x7 stale
      - series: fleetwatch_hostedcluster_cause_info{pod="a", spoke="east", namespace="clusters", name="oak", type="Available", reason="NotFound"}
        values: _x8 1x11 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="blip", health="unavailable"}
        values: 1x3 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="blip", health="healthy"}
        values: _x4 1x26
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="muted", health="unavailable"}
        values: 1x30
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x99
    alert_rule_test:
      - {eval_time: 4m, alertname: FleetwatchHostedClusterUnavailable}
      - eval_time: 5m
        alertname: FleetwatchHostedClusterUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster's API is not available.
              description: HostedCluster clusters/oak on east was available before and is unavailable now.
              cause: 'EtcdAvailable: EtcdWaitingForQuorum (owner: operator)'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterunavailable
      # A new cause is the same alert.
      - eval_time: 9m
        alertname: FleetwatchHostedClusterUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster's API is not available.
              description: HostedCluster clusters/oak on east was available before and is unavailable now.
              cause: 'Available: NotFound'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterunavailable
      - {eval_time: 20m, alertname: FleetwatchHostedClusterUnavailable}

  - name: degraded and unknown clusters and empty pools alert after 15 minutes unless silenced
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="degraded"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="muted", health="degraded"}
        values: 1x20
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x99
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="unknown"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="new", health="provisioning"}
        values: 1x20
      - series: fleetwatch_nodepool_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x20
      - series: fleetwatch_nodepool_cause_info{pod="a", spoke="east", namespace="clusters", name="oak", type="AllMachinesReady", reason="InstanceTerminated", owner="cloud"}
        values: 1x20
      - series: fleetwatch_nodepool_health{pod="a", spoke="east", namespace="clusters", name="muted", health="unavailable"}
        values: 1x20
      - series: fleetwatch_nodepool_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x99
    alert_rule_test:
      - {eval_time: 14m, alertname: FleetwatchHostedClusterDegraded}
      - eval_time: 15m
        alertname: FleetwatchHostedClusterDegraded
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is degraded.
              description: HostedCluster clusters/oak on east serves, but a condition shows a fault.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterdegraded
      - {eval_time: 14m, alertname: FleetwatchHostedClusterUnknown}
      - eval_time: 15m
        alertname: FleetwatchHostedClusterUnknown
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: elm}
            exp_annotations:
              summary: A hosted cluster's health is unknown.
              description: HostedCluster clusters/elm on east has no current Available condition, although its spoke is live.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterunknown
      - {eval_time: 14m, alertname: FleetwatchNodePoolWithoutNodes}
      - eval_time: 15m
        alertname: FleetwatchNodePoolWithoutNodes
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A node pool has lost all its nodes.
              description: NodePool clusters/oak on east wants nodes and has none.
              cause: 'AllMachinesReady: InstanceTerminated (owner: cloud)'
              runbook_url: docs/runbook.md#fleetwatchnodepoolwithoutnodes
      - {eval_time: 15m, alertname: FleetwatchHostedClusterUnavailable}

  - name: a stuck operation alerts by name unless silenced
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_hostedcluster_stuck{pod="a", spoke="east", namespace="clusters", name="oak", operation="upgrade"}
        values: 1x10
      - series: fleetwatch_hostedcluster_stuck{pod="a", spoke="east", namespace="clusters", name="muted", operation="delete"}
        values: 1x10
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x99
      - series: fleetwatch_nodepool_stuck{pod="a", spoke="east", namespace="clusters", name="oak", operation="provision"}
        values: 1x10
      - series: fleetwatch_nodepool_stuck{pod="a", spoke="east", namespace="clusters", name="muted", operation="delete"}
        values: 1x10
      - series: fleetwatch_nodepool_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x99
    alert_rule_test:
      - {eval_time: 4m, alertname: FleetwatchHostedClusterStuck}
      - eval_time: 5m
        alertname: FleetwatchHostedClusterStuck
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: oak, operation: upgrade}
            exp_annotations:
              summary: An install, upgrade or deletion of a hosted cluster is stuck.
              description: HostedCluster clusters/oak on east has exceeded the time limit for the operation upgrade.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterstuck
      - {eval_time: 4m, alertname: FleetwatchNodePoolStuck}
      - eval_time: 5m
        alertname: FleetwatchNodePoolStuck
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: oak, operation: provision}
            exp_annotations:
              summary: An install, rollout or deletion of a node pool is stuck.
              description: NodePool clusters/oak on east has exceeded the time limit for the operation provision.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchnodepoolstuck

  - name: three failing clusters are many, counting neither doubles nor silenced ones
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unavailable"}
        values: 2x9 3x10
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="degraded"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="b", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="degraded"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="muted", health="unavailable"}
        values: 1x20
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x99
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="ash", health="unavailable"}
        values: _x10 1x10
    alert_rule_test:
      - {eval_time: 14m, alertname: FleetwatchManyClustersFailing}
      - eval_time: 15m
        alertname: FleetwatchManyClustersFailing
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east}
            exp_annotations:
              summary: Many hosted clusters are failing on one spoke.
              description: At least three, and a fifth, of the HostedClusters on east are unavailable or degraded.
              runbook_url: docs/runbook.md#fleetwatchmanyclustersfailing

  - name: three of sixteen are not many
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unavailable"}
        values: 3x10
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="healthy"}
        values: 13x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c0", health="unavailable"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c1", health="unavailable"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c2", health="unavailable"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c3", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c4", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c5", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c6", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c7", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c8", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c9", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c10", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c11", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c12", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c13", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c14", health="healthy"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="c15", health="healthy"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: FleetwatchManyClustersFailing}
