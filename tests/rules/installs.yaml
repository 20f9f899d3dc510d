# Failing installs. With the objective of 98%, the thresholds are 28.8% of an hour's installs, and 12% of six hours'.
rule_files:
  - ../../charts/fleetwatch/rules/fleetwatch.yaml
evaluation_interval: 1m
tests:
  - name: a busy region's installs hang from minute 360 on, while a larger region is well, and then it recovers
    interval: 1m
    input_series:
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="succeeded"}
        values: 0+1x375 375x104 376+1x60
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="stuck", owner="operator"}
        values: 0x404 1+1x59 60x80
      - series: fleetwatch_installs_total{pod="a", spoke="west", region="westus", outcome="succeeded"}
        values: 0+20x540
    alert_rule_test:
      - {eval_time: 405m, alertname: FleetwatchInstallsFailing}
      - eval_time: 428m
        alertname: FleetwatchInstallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, region: eastus}
            exp_annotations: &eastus
              summary: Installs of hosted clusters are failing.
              description: Too many installs in eastus are blocked, got stuck or were deleted while failing.
              runbook_url: docs/runbook.md#fleetwatchinstallsfailing
      - {eval_time: 505m, alertname: FleetwatchInstallsFailing}

  - name: at one install in half an hour, the second that is blocked fires, and it fires on as they turn stuck
    interval: 1m
    input_series:
      - series: fleetwatch_installs_blocked{pod="a", spoke="east", region="eastus"}
        values: 0 1x28 2x14 1x29 0x100
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="stuck", owner="cloud"}
        values: 0x44 1x29 2x100
    alert_rule_test:
      - {eval_time: 30m, alertname: FleetwatchInstallsFailing}
      - eval_time: 44m
        alertname: FleetwatchInstallsFailing
        exp_alerts: &fires [{exp_labels: {severity: critical, region: eastus}, exp_annotations: *eastus}]
      - {eval_time: 52m, alertname: FleetwatchInstallsFailing, exp_alerts: *fires}
      - {eval_time: 82m, alertname: FleetwatchInstallsFailing, exp_alerts: *fires}
      - {eval_time: 170m, alertname: FleetwatchInstallsFailing, exp_alerts: *fires}

  - name: installs that are deleted while failing add up across a handover
    interval: 1m
    input_series:
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="failed", owner="cloud"}
        values: 0x9 1x10 stale
      - series: fleetwatch_installs_total{pod="b", spoke="east", region="eastus", outcome="failed", owner="cloud"}
        values: _x19 0x10 1x30
    alert_rule_test:
      - {eval_time: 29m, alertname: FleetwatchInstallsFailing}
      - {eval_time: 45m, alertname: FleetwatchInstallsFailing, exp_alerts: *fires}

  - name: one failure in each of two regions is the fleet's
    interval: 1m
    input_series:
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="failed", owner="cloud"}
        values: 0x9 1x30
      - series: fleetwatch_installs_total{pod="b", spoke="west", region="westus", outcome="stuck"}
        values: 0x9 1x30
    alert_rule_test:
      - eval_time: 30m
        alertname: FleetwatchInstallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, region: all}
            exp_annotations:
              summary: Installs of hosted clusters are failing.
              description: Too many installs in the fleet are blocked, got stuck or were deleted while failing.
              runbook_url: docs/runbook.md#fleetwatchinstallsfailing

  - name: one bad install that two shards see is quiet, and so are the users' own, the silenced and the cancelled
    interval: 1m
    input_series:
      - series: fleetwatch_installs_blocked{pod="a", spoke="east", region="eastus"}
        values: 1x19 0x40
      - series: fleetwatch_installs_blocked{pod="b", spoke="east", region="eastus"}
        values: 1x19 0x40
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="stuck", owner="cloud"}
        values: 0x19 1x40
      - series: fleetwatch_installs_total{pod="b", spoke="east", region="eastus", outcome="stuck", owner="cloud"}
        values: 0x19 1x40
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="failed", owner="user"}
        values: 0+1x60
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="silenced"}
        values: 0+1x60
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="cancelled"}
        values: 0+1x60
    promql_expr_test:
      - {eval_time: 60m, expr: 'count_over_time(ALERTS{alertname="FleetwatchInstallsFailing"}[1h])', exp_samples: []}

  - name: a few bad installs among many are quiet
    interval: 1m
    input_series:
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="succeeded"}
        values: 0+1x90
      - series: fleetwatch_installs_total{pod="a", spoke="east", region="eastus", outcome="failed", owner="cloud"}
        values: 0x59 3x30
    alert_rule_test:
      - {eval_time: 80m, alertname: FleetwatchInstallsFailing}
