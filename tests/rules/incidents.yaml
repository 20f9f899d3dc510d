# Incidents, the alerts that they hold back, and users' faults.
rule_files:
  - ../../charts/fleetwatch/rules/fleetwatch.yaml
evaluation_interval: 1m
tests:
  - name: an incident is one alert, from two shards and while its count changes
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_incident_objects{pod="a", incident="i1", kind="HostedCluster", type="EtcdAvailable", reason="EtcdWaitingForQuorum", owner="operator", factor="spoke=east", severity="critical"}
        values: 3x2 5x6 stale
      - series: fleetwatch_incident_objects{pod="b", incident="i1", kind="HostedCluster", type="EtcdAvailable", reason="EtcdWaitingForQuorum", owner="operator", factor="spoke=east", severity="critical"}
        values: 3x3 5x5 stale
      - series: fleetwatch_incident_exposed_objects{pod="a", incident="i1"}
        values: 30x9 stale
      - series: fleetwatch_incident_objects{pod="a", incident="i2", kind="NodePool", type="Ready", factor="none", severity="warning"}
        values: _x12 4x7
    alert_rule_test:
      - {eval_time: 1m, alertname: FleetwatchIncident}
      - eval_time: 2m
        alertname: FleetwatchIncident
        exp_alerts:
          - exp_labels: {incident: i1, kind: HostedCluster, type: EtcdAvailable, reason: EtcdWaitingForQuorum, owner: operator, factor: spoke=east, severity: critical}
            exp_annotations:
              summary: HostedClusters fail by one cause, and share spoke=east.
              description: 3 of 30 HostedClusters with spoke=east are affected. See `fleetwatch incidents i1`.
              cause: 'EtcdAvailable: EtcdWaitingForQuorum (owner: operator)'
              runbook_url: docs/runbook.md#fleetwatchincident
      - eval_time: 3m
        alertname: FleetwatchIncident
        exp_alerts:
          - exp_labels: {incident: i1, kind: HostedCluster, type: EtcdAvailable, reason: EtcdWaitingForQuorum, owner: operator, factor: spoke=east, severity: critical}
            exp_annotations:
              summary: HostedClusters fail by one cause, and share spoke=east.
              description: 5 of 30 HostedClusters with spoke=east are affected. See `fleetwatch incidents i1`.
              cause: 'EtcdAvailable: EtcdWaitingForQuorum (owner: operator)'
              runbook_url: docs/runbook.md#fleetwatchincident
      - {eval_time: 10m, alertname: FleetwatchIncident}
      - eval_time: 14m
        alertname: FleetwatchIncident
        exp_alerts:
          - exp_labels: {incident: i2, kind: NodePool, type: Ready, factor: none, severity: warning}
            exp_annotations:
              summary: NodePools fail by one cause, at the same time.
              description: 4 NodePools are affected. See `fleetwatch incidents i2`.
              cause: Ready
              runbook_url: docs/runbook.md#fleetwatchincident

  - name: an incident and its members outlast the only shard
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x4 stale _x9 1x5
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x4 stale _x9 1x5
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x4 stale _x9 1x5
      - series: fleetwatch_incident_objects{pod="a", incident="i1", kind="HostedCluster", type="EtcdAvailable", reason="EtcdWaitingForQuorum", owner="operator", factor="spoke=east", severity="critical"}
        values: 3x4 stale
      - series: fleetwatch_hostedcluster_incident{pod="a", spoke="east", namespace="clusters", name="oak", incident="i1"}
        values: 1x4 stale
    alert_rule_test:
      - eval_time: 13m
        alertname: FleetwatchIncident
        exp_alerts:
          - exp_labels: {incident: i1, kind: HostedCluster, type: EtcdAvailable, reason: EtcdWaitingForQuorum, owner: operator, factor: spoke=east, severity: critical}
            exp_annotations:
              summary: HostedClusters fail by one cause, and share spoke=east.
              description: 3 HostedClusters with spoke=east are affected. See `fleetwatch incidents i1`.
              cause: 'EtcdAvailable: EtcdWaitingForQuorum (owner: operator)'
              runbook_url: docs/runbook.md#fleetwatchincident
      - eval_time: 13m
        alertname: FleetwatchIncidentMember
        exp_alerts:
          - exp_labels: {severity: none, spoke: east, kind: HostedCluster, namespace: clusters, name: oak}
            exp_annotations: &member
              summary: An incident stands for this object's alerts. Route this alert to no one.
              runbook_url: docs/runbook.md#fleetwatchincidentmember
          - exp_labels: {severity: none, spoke: east, kind: Spoke}
            exp_annotations: *member
      - {eval_time: 15m, alertname: FleetwatchIncident}
      - {eval_time: 18m, alertname: FleetwatchIncidentMember}

  - name: members are marked until just after the repair, and a spoke only while incidents explain its failures
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_incident_objects{pod="a", incident="i1", kind="HostedCluster", type="EtcdAvailable", reason="EtcdWaitingForQuorum", owner="operator", factor="spoke=east", severity="critical"}
        values: 3x9 stale
      - series: fleetwatch_hostedcluster_incident{pod="a", spoke="east", namespace="clusters", name="oak", incident="i1"}
        values: 1x9 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unavailable"}
        values: 2x9 1x10
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="degraded"}
        values: 1x4 2x15
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x9 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="other", name="oak", health="unavailable"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="degraded"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="ash", health="degraded"}
        values: _x5 1x15
      - series: fleetwatch_incident_objects{pod="a", incident="i2", kind="NodePool", type="Ready", factor="none", severity="warning"}
        values: 3 stale
      - series: fleetwatch_nodepool_incident{pod="a", spoke="east", namespace="clusters", name="elm", incident="i2"}
        values: 1 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: FleetwatchIncidentMember
        exp_alerts:
          - exp_labels: {severity: none, spoke: east, kind: HostedCluster, namespace: clusters, name: oak}
            exp_annotations: *member
          - exp_labels: {severity: none, spoke: east, kind: NodePool, namespace: clusters, name: elm}
            exp_annotations: *member
          - exp_labels: {severity: none, spoke: east, kind: Spoke}
            exp_annotations: *member
      # An incident that never fired holds nothing back once it is gone.
      - eval_time: 1m
        alertname: FleetwatchIncidentMember
        exp_alerts:
          - exp_labels: {severity: none, spoke: east, kind: HostedCluster, namespace: clusters, name: oak}
            exp_annotations: *member
          - exp_labels: {severity: none, spoke: east, kind: Spoke}
            exp_annotations: *member
      - eval_time: 5m
        alertname: FleetwatchIncidentMember
        exp_alerts:
          - exp_labels: {severity: none, spoke: east, kind: HostedCluster, namespace: clusters, name: oak}
            exp_annotations: *member
      - eval_time: 10m
        alertname: FleetwatchIncidentMember
        exp_alerts:
          - exp_labels: {severity: none, spoke: east, kind: HostedCluster, namespace: clusters, name: oak}
            exp_annotations: *member
      - {eval_time: 12m, alertname: FleetwatchIncidentMember}

  - name: an incident's downtime and silenced downtime never burn, but a later outage does
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x450
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x450
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x450
      - series: fleetwatch_incident_objects{pod="a", incident="i1", kind="HostedCluster", type="EtcdAvailable", reason="EtcdWaitingForQuorum", owner="operator", factor="spoke=east", severity="critical"}
        values: _x10 3x19 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x450
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 0x9 60+60x19 1200x399 1300x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="muted", health="healthy"}
        values: 1x450
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 0x9 60+60x19 1200x399 1200x20
      - series: fleetwatch_hostedcluster_incident{pod="a", spoke="east", namespace="clusters", name="oak", incident="i1"}
        values: _x10 1x19 stale
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x29 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="other", name="oak", health="healthy"}
        values: 1x20 stale
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="other", name="oak"}
        values: 0x9 60+60x10 stale
    alert_rule_test:
      - eval_time: 15m
        alertname: FleetwatchHostedClusterBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: other, name: oak}
            exp_annotations:
              summary: A hosted cluster is burning its error budget fast.
              description: HostedCluster other/oak on east spent 2% of a 30-day budget for 99.95% availability in an hour, or 5% in six.
              cause: not known
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnfast
      - {eval_time: 30m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 33m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 38m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 45m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 59m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 64m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 2h, alertname: FleetwatchHostedClusterBudgetBurnSlow}
      - {eval_time: 6h, alertname: FleetwatchHostedClusterBudgetBurnSlow}
      - {eval_time: 400m, alertname: FleetwatchHostedClusterBudgetBurnSlow}
      - eval_time: 433m
        alertname: FleetwatchHostedClusterBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is burning its error budget fast.
              description: HostedCluster clusters/oak on east spent 2% of a 30-day budget for 99.95% availability in an hour, or 5% in six.
              cause: not known
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnfast

  - name: a silence without downtime excuses none that follows it
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x20
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x20
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 0x9 40x10
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 1x8 stale
    alert_rule_test:
      - eval_time: 13m
        alertname: FleetwatchHostedClusterBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is burning its error budget fast.
              description: HostedCluster clusters/oak on east spent 2% of a 30-day budget for 99.95% availability in an hour, or 5% in six.
              cause: not known
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnfast

  - name: an outage that outlasts its silence is one alert
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x50
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x50
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x50
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x19 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: _x20 1x30
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 0+60x19 1200x30
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 1x9 stale
    alert_rule_test:
      - eval_time: 15m
        alertname: FleetwatchHostedClusterUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster's API is not available.
              description: HostedCluster clusters/oak on east was available before and is unavailable now.
              cause: not known
              runbook_url: docs/runbook.md#fleetwatchhostedclusterunavailable
      - {eval_time: 19m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 23m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - {eval_time: 35m, alertname: FleetwatchHostedClusterBudgetBurnFast}

  - name: a degraded pool alerts, and a user's fault says so, also while its spoke is lost
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x30
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x30
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x19 0x10
      - series: fleetwatch_nodepool_health{pod="a", spoke="east", namespace="clusters", name="oak", health="degraded"}
        values: 1x19 stale
      - series: fleetwatch_nodepool_cause_info{pod="a", spoke="east", namespace="clusters", name="oak", type="AllMachinesReady", reason="InstanceProvisionFailed", code="quota", owner="user"}
        values: 1x19 stale
      - series: fleetwatch_nodepool_health{pod="a", spoke="east", namespace="other", name="oak", health="degraded"}
        values: 1x19 stale
      - series: fleetwatch_nodepool_cause_info{pod="a", spoke="east", namespace="other", name="oak", type="AllNodesHealthy", owner="cloud"}
        values: 1x19 stale
      - series: fleetwatch_nodepool_health{pod="a", spoke="east", namespace="clusters", name="muted", health="degraded"}
        values: 1x19 stale
      - series: fleetwatch_nodepool_cause_info{pod="a", spoke="east", namespace="clusters", name="muted", type="AllMachinesReady", reason="InstanceProvisionFailed", code="quota", owner="user"}
        values: 1x19 stale
      - series: fleetwatch_nodepool_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x30
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="unavailable"}
        values: 1x4 stale
      - series: fleetwatch_hostedcluster_cause_info{pod="a", spoke="east", namespace="clusters", name="elm", type="ValidConfiguration", owner="user"}
        values: 1x4 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="new", health="provisioning"}
        values: 1x4 stale
      - series: fleetwatch_hostedcluster_cause_info{pod="a", spoke="east", namespace="clusters", name="new", type="ValidConfiguration", owner="user"}
        values: 1x4 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: FleetwatchUserFault}
      - eval_time: 2m
        alertname: FleetwatchUserFault
        exp_alerts:
          - exp_labels: {severity: warning, owner: user, kind: NodePool, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A fault is the user's to fix.
              description: NodePool clusters/oak on east is unavailable, degraded or stuck, by a cause that its user owns.
              cause: 'AllMachinesReady: InstanceProvisionFailed [quota] (owner: user)'
              runbook_url: docs/runbook.md#fleetwatchuserfault
          - exp_labels: {severity: warning, owner: user, kind: HostedCluster, spoke: east, namespace: clusters, name: elm}
            exp_annotations:
              summary: A fault is the user's to fix.
              description: HostedCluster clusters/elm on east is unavailable, degraded or stuck, by a cause that its user owns.
              cause: 'ValidConfiguration (owner: user)'
              runbook_url: docs/runbook.md#fleetwatchuserfault
      - {eval_time: 14m, alertname: FleetwatchNodePoolDegraded}
      - eval_time: 15m
        alertname: FleetwatchNodePoolDegraded
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A node pool is degraded.
              description: NodePool clusters/oak on east has a condition that shows a fault.
              cause: 'AllMachinesReady: InstanceProvisionFailed [quota] (owner: user)'
              runbook_url: docs/runbook.md#fleetwatchnodepooldegraded
          - exp_labels: {severity: warning, spoke: east, namespace: other, name: oak}
            exp_annotations:
              summary: A node pool is degraded.
              description: NodePool other/oak on east has a condition that shows a fault.
              cause: 'AllNodesHealthy (owner: cloud)'
              runbook_url: docs/runbook.md#fleetwatchnodepooldegraded
      - eval_time: 28m
        alertname: FleetwatchUserFault
        exp_alerts:
          - exp_labels: {severity: warning, owner: user, kind: NodePool, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A fault is the user's to fix.
              description: NodePool clusters/oak on east is unavailable, degraded or stuck, by a cause that its user owns.
              cause: not known
              runbook_url: docs/runbook.md#fleetwatchuserfault
