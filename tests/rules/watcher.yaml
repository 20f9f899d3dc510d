# Alerts about fleetwatch itself.
rule_files:
  - ../../charts/fleetwatch/rules/fleetwatch.yaml
evaluation_interval: 1m
tests:
  - name: a lost spoke is one alert, which a restart does not delay
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x7 stale _ 1x30
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x7 stale _ 1x30
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x4 0x2 stale _ 0x19 1x10
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="healthy"}
        values: 1x4 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unknown"}
        values: _x5 1x24 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="elm", health="unknown"}
        values: _x5 1x24 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: FleetwatchSpokeLost}
      - eval_time: 10m
        alertname: FleetwatchSpokeLost
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east}
            exp_annotations:
              summary: A spoke cannot be watched.
              description: The health of every cluster on east is unknown.
              runbook_url: docs/runbook.md#fleetwatchspokelost
      - {eval_time: 30m, alertname: FleetwatchSpokeLost}
    promql_expr_test:
      - eval_time: 25m
        expr: count(ALERTS)
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a stopped operator pages once, and is named
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 0x10
      - series: fleetwatch_spoke_operator_up{pod="a", spoke="east"}
        values: 0x10
    alert_rule_test:
      - eval_time: 10m
        alertname: FleetwatchSpokeLost
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east}
            exp_annotations:
              summary: A spoke cannot be watched.
              description: The health of every cluster on east is unknown. Its HyperShift operator has stopped.
              runbook_url: docs/runbook.md#fleetwatchspokelost
    promql_expr_test:
      - eval_time: 10m
        expr: count(ALERTS)
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a spoke is not lost while one shard sees it
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 0x10
      - series: fleetwatch_shard_info{pod="b"}
        values: 1x10
      - series: fleetwatch_spoke_known{pod="b", spoke="east"}
        values: 1x10
      - series: fleetwatch_spoke_up{pod="b", spoke="east"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: FleetwatchSpokeLost}
      - {eval_time: 10m, alertname: FleetwatchSpokeUnwatched}
      - {eval_time: 10m, alertname: FleetwatchDown}

  - name: a spoke whose only shard is gone is named by the others
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a", namespace="monitoring"}
        values: 1x4 stale
      - series: fleetwatch_spoke_known{pod="a", spoke="east", namespace="monitoring"}
        values: 1x4 stale
      - series: fleetwatch_spoke_up{pod="a", spoke="east", namespace="monitoring"}
        values: 1x4 stale
      - series: fleetwatch_shard_info{pod="b", namespace="monitoring"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="b", spoke="east", namespace="monitoring"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: FleetwatchSpokeUnwatched}
      - eval_time: 10m
        alertname: FleetwatchSpokeUnwatched
        exp_alerts:
          - exp_labels: {severity: critical, spoke: east}
            exp_annotations:
              summary: No shard exports a spoke.
              description: The spoke east is in the fleet, but no shard that Prometheus scrapes exports it.
              runbook_url: docs/runbook.md#fleetwatchspokeunwatched
      - {eval_time: 15m, alertname: FleetwatchDown}

  - name: no shard at all is one alert, for each installation
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a", region="eu"}
        values: 1x4 stale
      - series: fleetwatch_spoke_known{pod="a", spoke="east", region="eu"}
        values: 1x4 stale
      - series: fleetwatch_spoke_up{pod="a", spoke="east", region="eu"}
        values: 1x4 stale
      - series: fleetwatch_shard_info{pod="a", region="us"}
        values: 1x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east", region="us"}
        values: 1x20
      - series: fleetwatch_spoke_up{pod="a", spoke="east", region="us"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: FleetwatchDown}
      - eval_time: 10m
        alertname: FleetwatchDown
        exp_alerts:
          - exp_labels: {severity: critical, region: eu}
            exp_annotations:
              summary: No fleetwatch shard is being scraped.
              description: The health of every hosted cluster is unknown, and no new cluster alert can fire.
              runbook_url: docs/runbook.md#fleetwatchdown
    promql_expr_test:
      - eval_time: 10m
        expr: count(ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{}', value: 1}

  - name: shards that were never scraped alert too
    interval: 1m
    input_series:
      - series: up{job="other"}
        values: 1x10
    alert_rule_test:
      - eval_time: 5m
        alertname: FleetwatchDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No fleetwatch shard is being scraped.
              description: The health of every hosted cluster is unknown, and no new cluster alert can fire.
              runbook_url: docs/runbook.md#fleetwatchdown

  - name: a credential alerts in its last week, unless it renews itself
    interval: 1m
    input_series:
      - series: fleetwatch_spoke_credential_expiry_timestamp_seconds{pod="a", spoke="east"}
        values: 176400x70
      - series: fleetwatch_spoke_credential_expiry_timestamp_seconds{pod="a", spoke="west"}
        values: 2592000x70
      - series: fleetwatch_spoke_credential_expiry_timestamp_seconds{pod="a", spoke="hourly"}
        values: 3600x47 6480x22
    alert_rule_test:
      - {eval_time: 59m, alertname: FleetwatchSpokeCredentialExpiring}
      - eval_time: 1h
        alertname: FleetwatchSpokeCredentialExpiring
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east}
            exp_annotations:
              summary: A spoke's credential expires within a week.
              description: The credential for east expires in 2d 0h 0m 0s.
              runbook_url: docs/runbook.md#fleetwatchspokecredentialexpiring

  - name: discovery alerts when no shard has it, and history when any shard lacks it
    interval: 1m
    input_series:
      - series: fleetwatch_discovery_up{pod="a", source="capi"}
        values: 0x30
      - series: fleetwatch_discovery_up{pod="b", source="capi"}
        values: 1x9 0x20
      - series: fleetwatch_history_up{pod="a"}
        values: 1x30
      - series: fleetwatch_history_up{pod="b"}
        values: 1x9 0x20
    alert_rule_test:
      - {eval_time: 24m, alertname: FleetwatchDiscoveryDown}
      - eval_time: 25m
        alertname: FleetwatchDiscoveryDown
        exp_alerts:
          - exp_labels: {severity: warning, source: capi}
            exp_annotations:
              summary: Spokes cannot be discovered.
              description: No shard can read the source capi, so new spokes and new credentials are missed.
              runbook_url: docs/runbook.md#fleetwatchdiscoverydown
      - {eval_time: 24m, alertname: FleetwatchHistoryDown}
      - eval_time: 25m
        alertname: FleetwatchHistoryDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A shard cannot save its history.
              description: The shard still watches, but cannot write to its database or state directory. Unsaved history is lost when its buffer fills or the shard restarts.
              runbook_url: docs/runbook.md#fleetwatchhistorydown

  - name: a clock that stays wrong is a warning, and a short step or a small error is not
    interval: 1m
    input_series:
      - series: fleetwatch_clock_offset_seconds{pod="a"}
        values: 0x4 3600x4 0x19 -120x20
      - series: fleetwatch_clock_offset_seconds{pod="b"}
        values: 0.4x50
    alert_rule_test:
      - {eval_time: 21m, alertname: FleetwatchClockWrong}
      - {eval_time: 44m, alertname: FleetwatchClockWrong}
      - eval_time: 45m
        alertname: FleetwatchClockWrong
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The clock of a shard's node is wrong.
              description: It is 2m 0s from the time that the other clocks agree on. History is dated by the agreed time, but the shard's log is not.
              runbook_url: docs/runbook.md#fleetwatchclockwrong

  - name: a spoke that keeps being lost is a warning, and one long outage is not that
    interval: 1m
    input_series:
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x30
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1 0x3 1 0x3 1 0x3 1 0x3 1 0x3 1 0x3
      - series: fleetwatch_spoke_known{pod="a", spoke="west"}
        values: 1x30
      - series: fleetwatch_spoke_up{pod="a", spoke="west"}
        values: 1 0x15 1x13
    alert_rule_test:
      - {eval_time: 14m, alertname: FleetwatchSpokeFlapping}
      - eval_time: 25m
        alertname: FleetwatchSpokeFlapping
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east}
            exp_annotations:
              summary: A spoke keeps being lost.
              description: east was lost three times in half an hour, and alerts for its clusters may not fire.
              runbook_url: docs/runbook.md#fleetwatchspokeflapping

  - name: a fleet whose last spoke was removed is a warning
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a"}
        values: 1x40
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x19 stale
    alert_rule_test:
      - {eval_time: 19m, alertname: FleetwatchNoSpokes}
      - eval_time: 36m
        alertname: FleetwatchNoSpokes
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: fleetwatch knows no spoke.
              description: Its shards run and watch nothing, so no alert can fire for any cluster.
              runbook_url: docs/runbook.md#fleetwatchnospokes

  - name: a shard that restarts while its hub is down removes no spoke, and resolves no alert
    interval: 1m
    input_series:
      - series: fleetwatch_shard_info{pod="a", index="0"}
        values: 1x30
      - series: fleetwatch_discovery_up{pod="a", source="capi"}
        values: 1x9 0x20
      - series: fleetwatch_spoke_known{pod="a", spoke="east"}
        values: 1x9 stale
      - series: fleetwatch_spoke_up{pod="a", spoke="east"}
        values: 1x9 stale
      - series: fleetwatch_hostedcluster_health{pod="a", spoke="east", namespace="clusters", name="oak", health="unavailable"}
        values: 1x9 stale
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="FleetwatchHostedClusterUnavailable"}', value: 1}
          - {labels: '{alertname="FleetwatchSpokeUnwatched"}', value: 1}

  - name: a spoke fills up, and two exporters do not double its clusters
    interval: 1m
    input_series:
      - {series: 'fleetwatch_spoke_capacity_hostedclusters{pod="a", spoke="east"}', values: 60x60}
      - {series: 'fleetwatch_spoke_capacity_hostedclusters{pod="b", spoke="east"}', values: 60x60}
      - {series: 'fleetwatch_hostedclusters{pod="a", spoke="east", health="healthy"}', values: 34x19 35x19 50x20}
      - {series: 'fleetwatch_hostedclusters{pod="b", spoke="east", health="healthy"}', values: 34x19 35x19 50x20}
      - {series: 'fleetwatch_hostedclusters{pod="a", spoke="east", health="deleting"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 19m, alertname: FleetwatchSpokeNearCapacity}
      - eval_time: 39m
        alertname: FleetwatchSpokeNearCapacity
        exp_alerts:
          - exp_labels: {severity: info, spoke: east}
            exp_annotations:
              summary: A spoke is filling up.
              description: east holds 60% of the HostedClusters that --spoke-capacity allows.
              runbook_url: docs/runbook.md#fleetwatchspokenearcapacity
      - {eval_time: 39m, alertname: FleetwatchSpokeAlmostFull}
      - eval_time: 59m
        alertname: FleetwatchSpokeAlmostFull
        exp_alerts:
          - exp_labels: {severity: warning, spoke: east}
            exp_annotations:
              summary: A spoke is almost full.
              description: east holds 85% of the HostedClusters that --spoke-capacity allows.
              runbook_url: docs/runbook.md#fleetwatchspokealmostfull
