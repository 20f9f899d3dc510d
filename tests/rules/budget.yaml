# Burn rates. An hour's threshold is 25.9 s of downtime, and three days' is 129.6 s.
rule_files:
  - ../../charts/fleetwatch/rules/fleetwatch.yaml
evaluation_interval: 1m
tests:
  - name: 40 s of downtime burns fast until the short window clears, and 15 s seen by two shards does not
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x40
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x40
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x40
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x40
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 0x9 40x30
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="healthy"}
        values: 1x40
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="elm"}
        values: 0x9 15x30
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="b", spoke="east", namespace="clusters", name="elm"}
        values: 0x9 15x30
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="muted", health="healthy"}
        values: 1x40
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 0x9 40x30
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x99
    alert_rule_test:
      - {eval_time: 9m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - eval_time: 13m
        alertname: FleetwatchHostedClusterBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is burning its error budget fast.
              description: HostedCluster clusters/oak on east spent 2% of a 30-day budget for 99.95% availability in an hour, or 5% in six.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnfast
      - {eval_time: 20m, alertname: FleetwatchHostedClusterBudgetBurnFast}

  - name: a drip of downtime burns slowly, across a counter's reset
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x700
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x700
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x700
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x700
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 0+0.25x400 0+0.25x299
    alert_rule_test:
      - {eval_time: 8h, alertname: FleetwatchHostedClusterBudgetBurnSlow}
      - eval_time: 11h
        alertname: FleetwatchHostedClusterBudgetBurnSlow
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is on course to miss its availability objective.
              description: HostedCluster clusters/oak on east spent 10% of a 30-day budget for 99.95% availability in three days.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnslow

  - name: a cluster that is gone burns nothing
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x30
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x30
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x30
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x10 stale
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 0+60x10 stale
    alert_rule_test:
      - eval_time: 10m
        alertname: FleetwatchHostedClusterBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is burning its error budget fast.
              description: HostedCluster clusters/oak on east spent 2% of a 30-day budget for 99.95% availability in an hour, or 5% in six.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnfast
      - {eval_time: 11m, alertname: FleetwatchHostedClusterBudgetBurnFast}

  - name: a first outage burns fast before the six-hour sum has it, unless the cluster is unknown or deleting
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
        values: 0x10 40x9
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="unknown"}
        values: 1x20
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="elm"}
        values: 0x10 40x9
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="ash", health="deleting"}
        values: 1x20
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="ash"}
        values: 0x10 40x9
    alert_rule_test:
      - {eval_time: 12m, alertname: FleetwatchHostedClusterBudgetBurnFast}
      - eval_time: 13m
        alertname: FleetwatchHostedClusterBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is burning its error budget fast.
              description: HostedCluster clusters/oak on east spent 2% of a 30-day budget for 99.95% availability in an hour, or 5% in six.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnfast

  - name: a slow burn outlasts an hour with no downtime, unless the cluster is deleting or gone
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x120
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x120
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x120
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x120
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="oak"}
        values: 0x9 60+60x2 180x107
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="healthy"}
        values: 1x99 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="deleting"}
        values: _x100 1x20
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="elm"}
        values: 0x9 60+60x2 180x107
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="ash", health="healthy"}
        values: 1x99 stale
      - series: fleetwatch_hostedcluster_unavailable_seconds_total{pod="a", spoke="east", namespace="clusters", name="ash"}
        values: 0x9 60+60x2 180x86 stale
    alert_rule_test:
      - eval_time: 2h
        alertname: FleetwatchHostedClusterBudgetBurnSlow
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster is on course to miss its availability objective.
              description: HostedCluster clusters/oak on east spent 10% of a 30-day budget for 99.95% availability in three days.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnslow
