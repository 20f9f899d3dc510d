# Handovers, restarts and lost spokes neither double, drop nor reset anything.
rule_files:
  - ../../charts/fleetwatch/rules/fleetwatch.yaml
evaluation_interval: 1m
tests:
  - name: a handover is one alert and one count, and keeps external labels
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a", region="eu", namespace="monitoring", instance="10.0.0.1:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="a", spoke="east", region="eu", namespace="monitoring", instance="10.0.0.1:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="a", spoke="east", region="eu", namespace="monitoring", instance="10.0.0.1:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: 1x3 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable", region="eu", instance="10.0.0.1:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: 1x3 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unavailable", region="eu", namespace="monitoring", instance="10.0.0.1:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: 1x3 stale
      - series: fleetwatch_shard_info{pod="b", region="eu", namespace="monitoring", instance="10.0.0.2:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="b", spoke="east", region="eu", namespace="monitoring", instance="10.0.0.2:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="b", spoke="east", region="eu", namespace="monitoring", instance="10.0.0.2:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: _x2 1x8
      - series: fleetwatch_hostedcluster_health{pod="b", spoke="east", namespace="clusters", name="oak", health="unavailable", region="eu", instance="10.0.0.2:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: _x2 1x8
      - series: fleetwatch_hostedclusters{pod="b", spoke="east", health="unavailable", region="eu", namespace="monitoring", instance="10.0.0.2:8080", job="fleetwatch", container="fleetwatch", endpoint="http", service="fleetwatch-peers"}
        values: _x2 1x8
    alert_rule_test:
      - eval_time: 5m
        alertname: FleetwatchHostedClusterUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak, region: eu}
            exp_annotations:
              summary: A hosted cluster's API is not available.
              description: HostedCluster clusters/oak on east was available before and is unavailable now.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterunavailable
    promql_expr_test:
      - eval_time: 3m
        expr: sum(spoke:fleetwatch_hostedclusters:max)
        exp_samples:
          - {labels: '{}', value: 1}
      - eval_time: 3m
        expr: count(hostedcluster:fleetwatch_health:max)
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a shard that sees the spoke outweighs one that does not
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x3
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x3
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 0x3
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unknown"}
        values: 1x3
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unknown"}
        values: 1x3
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="healthy"}
        values: 0x3
      - series: fleetwatch_shard_info{pod="b"}
        values: 1x3
      - series: fleetwatch_spoke_known{pod="b", spoke="east"}
        values: 1x3
      - series: fleetwatch_spoke_up{pod="b", spoke="east"}
        values: 1x3
      - series: fleetwatch_hostedcluster_health{pod="b", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x3
      - series: fleetwatch_hostedclusters{pod="b", spoke="east", health="unknown"}
        values: 0x3
      - series: fleetwatch_hostedclusters{pod="b", spoke="east", health="healthy"}
        values: 1x3
    promql_expr_test:
      - eval_time: 2m
        expr: count by (health) (hostedcluster:fleetwatch_health:max)
        exp_samples:
          - {labels: '{health="healthy"}', value: 1}
      - eval_time: 2m
        expr: sum(spoke:fleetwatch_hostedclusters:max)
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a restart of the only shard resets no timer and lifts no silence
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x4 stale _ _ 1x12
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x4 stale _ _ 1x12
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x4 stale _ _ 0 1x11
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="degraded"}
        values: 1x4 stale _x3 1x11
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="degraded"}
        values: 2x4 stale _x3 2x11
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="muted", health="degraded"}
        values: 1x4 stale _x3 1x11
      - series: fleetwatch_hostedcluster_silenced{pod="a", spoke="east", namespace="clusters", name="muted"}
        values: 1x4 stale _x3 1x11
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
    promql_expr_test:
      - eval_time: 8m
        expr: sum(spoke:fleetwatch_hostedclusters:max)
        exp_samples:
          - {labels: '{}', value: 2}
      - eval_time: 8m
        expr: count(ALERTS{name="muted"})

  - name: nor does a restart that shows last known objects as unknown
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x1 stale 1x7
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x1 stale 1x7
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x1 stale 0 1x6
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x1 stale _ 1x6
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unknown"}
        values: _x3 1 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unknown"}
        values: 0x1 stale 1 0x6
    promql_expr_test:
      - eval_time: 5m
        expr: count(ALERTS{alertname="FleetwatchHostedClusterUnavailable", alertstate="firing"})
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a gap is bridged for five minutes at most
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x4 stale
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x4 stale
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x4 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x4 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="healthy"}
        values: 1x4 stale
    promql_expr_test:
      - eval_time: 8m
        expr: count(hostedcluster:fleetwatch_health:max)
        exp_samples:
          - {labels: '{}', value: 1}
      - eval_time: 10m
        expr: count(hostedcluster:fleetwatch_health:max)

  - name: a firing alert outlasts a lost spoke and a long absence of its shard, and a pending one does not fire
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x29 stale _x19 1x30
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x29 stale _x19 1x30
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x9 0x19 stale _x19 0x19 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x9 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unknown"}
        values: _x10 1x19 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: _x70 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="unavailable"}
        values: _x8 1x1 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="unknown"}
        values: _x10 1x19 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unknown"}
        values: 0x9 2x19 stale
    alert_rule_test:
      - eval_time: 25m
        alertname: FleetwatchHostedClusterUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east, namespace: clusters, name: oak}
            exp_annotations:
              summary: A hosted cluster's API is not available.
              description: HostedCluster clusters/oak on east was available before and is unavailable now.
              cause: 'not known'
              runbook_url: docs/runbook.md#fleetwatchhostedclusterunavailable
      - {eval_time: 70m, alertname: FleetwatchHostedClusterUnavailable}
    promql_expr_test:
      - eval_time: 45m
        expr: count(ALERTS{alertname="FleetwatchHostedClusterUnavailable", alertstate="firing"})
        exp_samples:
          - {labels: '{}', value: 1}
      - eval_time: 69m
        expr: count(ALERTS{alertname="FleetwatchHostedClusterUnavailable", alertstate="firing"})
        exp_samples:
          - {labels: '{}', value: 1}
      - eval_time: 10m
        expr: count by (health) (hostedcluster:fleetwatch_health:max)
        exp_samples:
          - {labels: '{health="unknown"}', value: 2}

  - name: a spoke that is removed takes its alerts with it
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="west"}
        values: 1x20
      - series: fleetwatch_spoke_up{pod="a", spoke="west"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x9 stale
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x9 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x9 stale
    promql_expr_test:
      - eval_time: 9m
        expr: count(ALERTS{alertname="FleetwatchHostedClusterUnavailable", alertstate="firing"})
        exp_samples:
          - {labels: '{}', value: 1}
      - eval_time: 10m
        expr: ALERTS

  - name: three of fifteen are many, also while two shards disagree on the others
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_shard_info{pod="b"}
        values: _x2 1x1 stale
      - series: fleetwatch_spoke_known{pod="b", spoke="east"}
        values: _x2 1x1 stale
      - series: fleetwatch_spoke_up{pod="b", spoke="east"}
        values: _x2 1x1 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unavailable"}
        values: 3x10
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="healthy"}
        values: 12x10
      - series: fleetwatch_hostedclusters{pod="b", spoke="east", health="unavailable"}
        values: _x2 3x1 stale
      - series: fleetwatch_hostedclusters{pod="b", spoke="east", health="healthy"}
        values: _x2 11x1 stale
      - series: fleetwatch_hostedclusters{pod="b", spoke="east", health="progressing"}
        values: _x2 1x1 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="unavailable"}
        values: 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="ash", health="unavailable"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: FleetwatchManyClustersFailing}
      - eval_time: 5m
        alertname: FleetwatchManyClustersFailing
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east}
            exp_annotations:
              summary: Many hosted clusters are failing on one spoke.
              description: At least three, and a fifth, of the HostedClusters on east are unavailable or degraded.
              runbook_url: docs/runbook.md#fleetwatchmanyclustersfailing

  - name: a spoke's size outlasts a restart of the only shard, for five minutes at most
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x1 stale
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x1 stale
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x1 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="unavailable"}
        values: 3x1 stale
      - series: fleetwatch_hostedclusters{pod="a", spoke="east", health="healthy"}
        values: 13x1 stale
    promql_expr_test:
      - eval_time: 5m
        expr: sum(spoke:fleetwatch_hostedclusters:sum)
        exp_samples:
          - {labels: '{}', value: 16}
      - eval_time: 7m
        expr: spoke:fleetwatch_hostedclusters:sum
