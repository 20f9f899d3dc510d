# Prometheus rules for fleetwatch. Load this file as it is, or let the chart wrap it. See docs/alerts.md.
#
# The rules are in one group because each reads the results of earlier rules in the same evaluation.
# A rule that reads its own name gets its previous result. That keeps a value while a shard restarts.
#
# A rule costs about as much as the series that it selects. Prometheus reads both sides of `and`, `or` and `unless`
# even if one is empty, so a cheap condition does not spare an expensive selector. Alerts select only failing objects.
#
# Where the namespace label is enforced, as in OpenShift's user workload monitoring, every series and every result has
# fleetwatch's own namespace, and an object's is in exported_namespace. The rules match on both shapes.
groups:
  - name: fleetwatch
    rules:
      # Shards and spokes. On these series, the namespace label comes from the scrape target.
      - record: fleet:fleetwatch_shards:count
        expr: count without (container, endpoint, instance, job, namespace, pod, service, index, totals, copies) (fleetwatch_shard_info)
      # Keep a spoke until a shard whose discovery works stops reporting it.
      - record: spoke:fleetwatch_known:max
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (fleetwatch_spoke_known)
          or ignoring (namespace) (
            spoke:fleetwatch_known:max
            unless ignoring (container, endpoint, instance, job, namespace, pod, service, index, totals, copies, spoke)
              (fleetwatch_shard_info unless ignoring (index, totals, copies, source) fleetwatch_discovery_up == 0)
          )
      - record: spoke:fleetwatch_up:max
        expr: max without (container, endpoint, instance, job, namespace, pod, service) (fleetwatch_spoke_up)
      # The spoke was live in the last 5 minutes, and has not been down for a full minute. Its shard may be restarting.
      - record: spoke:fleetwatch_recently_live:bool
        expr: |
          max_over_time(spoke:fleetwatch_up:max[5m]) == 1
          and spoke:fleetwatch_known:max
          unless (spoke:fleetwatch_up:max == 0 and spoke:fleetwatch_up:max offset 1m == 0)
      # The spoke was recently live, but no shard exports its objects, not even as "unknown".
      - record: spoke:fleetwatch_gap:bool
        expr: |
          spoke:fleetwatch_recently_live:bool
          unless spoke:fleetwatch_up:max == 1
          unless ignoring (container, endpoint, instance, job, namespace, pod, service, health) fleetwatch_hostedclusters

      # Deduplicate series that two shards export, and keep the last value during a gap.
      # If two shards disagree, the shard on which the spoke is live wins.
      - record: spoke:fleetwatch_hostedclusters:max
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (
            fleetwatch_hostedclusters and ignoring (health) fleetwatch_spoke_up == 1
          )
          or max without (container, endpoint, instance, job, namespace, pod, service) (fleetwatch_hostedclusters)
          or ignoring (namespace) (spoke:fleetwatch_hostedclusters:max and ignoring (health) spoke:fleetwatch_gap:bool)
      - record: spoke:fleetwatch_nodepools:max
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (
            fleetwatch_nodepools and ignoring (health) fleetwatch_spoke_up == 1
          )
          or max without (container, endpoint, instance, job, namespace, pod, service) (fleetwatch_nodepools)
          or ignoring (namespace) (spoke:fleetwatch_nodepools:max and ignoring (health) spoke:fleetwatch_gap:bool)
      # Each shard's total comes first, so a cluster whose health two shards disagree on counts once.
      - record: spoke:fleetwatch_hostedclusters:sum
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (sum without (health) (fleetwatch_hostedclusters))
          or ignoring (namespace) (spoke:fleetwatch_hostedclusters:sum and spoke:fleetwatch_gap:bool)
      - record: hostedcluster:fleetwatch_health:max
        expr: |
          topk without (health) (1,
            max without (container, endpoint, instance, job, pod, service) (fleetwatch_hostedcluster_health{health!="unknown"})
          )
          or ignoring (health) (
            max without (container, endpoint, instance, job, pod, service) (fleetwatch_hostedcluster_health{health="unknown"})
            or ignoring (health)
              (hostedcluster:fleetwatch_health:max and ignoring (namespace, exported_namespace, name, health) spoke:fleetwatch_gap:bool)
          )
      - record: nodepool:fleetwatch_health:max
        expr: |
          topk without (health) (1,
            max without (container, endpoint, instance, job, pod, service) (fleetwatch_nodepool_health{health!="unknown"})
          )
          or ignoring (health) (
            max without (container, endpoint, instance, job, pod, service) (fleetwatch_nodepool_health{health="unknown"})
            or ignoring (health)
              (nodepool:fleetwatch_health:max and ignoring (namespace, exported_namespace, name, health) spoke:fleetwatch_gap:bool)
          )
      - record: hostedcluster:fleetwatch_available:max
        expr: |
          max without (container, endpoint, instance, job, pod, service) (fleetwatch_hostedcluster_available)
          or (hostedcluster:fleetwatch_available:max and ignoring (namespace, exported_namespace, name) spoke:fleetwatch_gap:bool)
      - record: hostedcluster:fleetwatch_stuck:max
        expr: |
          max without (container, endpoint, instance, job, pod, service) (fleetwatch_hostedcluster_stuck)
          or (hostedcluster:fleetwatch_stuck:max and ignoring (namespace, exported_namespace, name, operation) spoke:fleetwatch_gap:bool)
      - record: nodepool:fleetwatch_stuck:max
        expr: |
          max without (container, endpoint, instance, job, pod, service) (fleetwatch_nodepool_stuck)
          or (nodepool:fleetwatch_stuck:max and ignoring (namespace, exported_namespace, name, operation) spoke:fleetwatch_gap:bool)
      - record: hostedcluster:fleetwatch_silenced:max
        expr: |
          max without (container, endpoint, instance, job, pod, service) (fleetwatch_hostedcluster_silenced)
          or (hostedcluster:fleetwatch_silenced:max and ignoring (namespace, exported_namespace, name) spoke:fleetwatch_gap:bool)
      - record: nodepool:fleetwatch_silenced:max
        expr: |
          max without (container, endpoint, instance, job, pod, service) (fleetwatch_nodepool_silenced)
          or (nodepool:fleetwatch_silenced:max and ignoring (namespace, exported_namespace, name) spoke:fleetwatch_gap:bool)

      # Downtime, kept only for clusters that had some. A burn rate of 1 spends exactly the budget of a
      # 99.95% objective. Each rate is over its whole window, so a short outage of a new cluster is not overstated.
      # The inner filter keeps the clusters with no downtime out of the aggregation.
      - record: hostedcluster:fleetwatch_error_budget:burnrate5m
        expr: |
          max without (container, endpoint, instance, job, pod, service) (
            rate(fleetwatch_hostedcluster_unavailable_seconds_total[5m]) > 0
          ) / (1 - 99.95 / 100) > 0
      - record: hostedcluster:fleetwatch_error_budget:burnrate30m
        expr: |
          max without (container, endpoint, instance, job, pod, service) (
            rate(fleetwatch_hostedcluster_unavailable_seconds_total[30m]) > 0
          ) / (1 - 99.95 / 100) > 0
      - record: hostedcluster:fleetwatch_error_budget:burnrate1h
        expr: |
          max without (container, endpoint, instance, job, pod, service) (
            rate(fleetwatch_hostedcluster_unavailable_seconds_total[1h]) > 0
          ) / (1 - 99.95 / 100) > 0
      # Long windows are sums of short windows, because the spoke may have moved to another shard.
      - record: hostedcluster:fleetwatch_error_budget:burnrate6h
        expr: sum_over_time(hostedcluster:fleetwatch_error_budget:burnrate5m[6h:5m]) / 72
      - record: hostedcluster:fleetwatch_error_budget:burnrate3d
        expr: sum_over_time(hostedcluster:fleetwatch_error_budget:burnrate5m[3d:5m]) / 864
      # The clusters with recent downtime that still exist, and are neither unknown nor deleting.
      # Both burn-rate alerts read this, so that the whole fleet's health is selected once.
      - record: hostedcluster:fleetwatch_burning:bool
        expr: |
          group without () (
            (hostedcluster:fleetwatch_error_budget:burnrate1h or hostedcluster:fleetwatch_error_budget:burnrate6h)
            and ignoring (health) hostedcluster:fleetwatch_health:max{health!~"unknown|deleting"}
          )

      # While a spoke is not live, its firing alerts keep firing, and its pending alerts keep their timer through
      # a shard's restart. To release them, both the recorded and the raw series must show the spoke live,
      # because a scrape can arrive while the rules above are evaluated.
      - record: alert:fleetwatch_held:bool
        expr: |
          group without (alertname, alertstate, severity) (
            label_replace(
              (
                (ALERTS{alertname=~"Fleetwatch(HostedCluster|NodePool|Many|User).+", alertstate="firing"}
                  and ignoring (alertname, alertstate, severity, namespace, exported_namespace, name, operation, kind, owner) spoke:fleetwatch_known:max)
                or
                (ALERTS{alertname=~"Fleetwatch(HostedCluster|NodePool|Many|User).+", alertstate="pending"}
                  and ignoring (alertname, alertstate, severity, namespace, exported_namespace, name, operation, kind, owner) spoke:fleetwatch_recently_live:bool)
              )
              unless ignoring (alertname, alertstate, severity, namespace, exported_namespace, name, operation, kind, owner) (
                spoke:fleetwatch_up:max == 1
                and ignoring (container, endpoint, instance, job, namespace, pod, service) fleetwatch_spoke_up == 1
              ),
              "alert", "$1", "alertname", "(.+)"
            )
          )

      # Every shard exports every incident. The last state is kept during a gap, and while no shard is scraped.
      - record: incident:fleetwatch_objects:max
        expr: |
          topk without (kind, type, reason, code, owner, factor, severity) (1,
            max without (container, endpoint, instance, job, namespace, pod, service) (fleetwatch_incident_objects)
          )
          or ignoring (namespace, kind, type, reason, code, owner, factor, severity) (
            incident:fleetwatch_objects:max
            unless ignoring (incident, kind, type, reason, code, owner, factor, severity)
              (fleet:fleetwatch_shards:count unless ignoring (spoke) spoke:fleetwatch_gap:bool)
          )
      # A member stays one while its spoke is not live, because its own alerts are held for as long.
      - record: object:fleetwatch_incident:max
        expr: |
          max without (container, endpoint, instance, job, pod, service) (
            label_replace(fleetwatch_hostedcluster_incident, "kind", "HostedCluster", "", "")
            or label_replace(fleetwatch_nodepool_incident, "kind", "NodePool", "", "")
          )
          or (
            object:fleetwatch_incident:max
            and ignoring (namespace, exported_namespace, name, kind, incident) (
              spoke:fleetwatch_known:max
              unless (
                spoke:fleetwatch_up:max == 1
                and ignoring (container, endpoint, instance, job, namespace, pod, service) fleetwatch_spoke_up == 1
              )
            )
          )
      - alert: FleetwatchIncident
        expr: incident:fleetwatch_objects:max
        for: 2m
        annotations:
          summary: '{{ $labels.kind }}s fail by one cause{{ if eq $labels.factor "none" }}, at the same time{{ else }}, and share {{ $labels.factor }}{{ end }}.'
          description: |-
            {{ printf "%.0f" $value }}
            {{- with printf "fleetwatch_incident_exposed_objects{incident=%q}" $labels.incident | query }} of {{ first . | value | printf "%.0f" }}{{ end }} {{ $labels.kind }}s
            {{- if ne $labels.factor "none" }} with {{ $labels.factor }}{{ end }} are affected. See `fleetwatch incidents {{ $labels.incident }}`.
          cause: '{{ $labels.type }}{{ with $labels.reason }}: {{ . }}{{ end }}{{ with $labels.code }} [{{ . }}]{{ end }}{{ with $labels.owner }} (owner: {{ . }}){{ end }}'
          runbook_url: docs/runbook.md#fleetwatchincident
      # The members of incidents whose alert is firing.
      - record: object:fleetwatch_incident_reported:bool
        expr: |
          group without (incident) (
            object:fleetwatch_incident:max
            and ignoring (alertname, alertstate, spoke, namespace, exported_namespace, name, type, reason, code, owner, factor, severity)
              ALERTS{alertname="FleetwatchIncident", alertstate="firing"}
          )
      # The objects whose alerts are held back: from when the incident is pending, until their own have had time to resolve.
      - record: object:fleetwatch_incident_inhibited:bool
        expr: |
          group without (incident) (
            object:fleetwatch_incident:max
            and ignoring (alertname, alertstate, spoke, namespace, exported_namespace, name, type, reason, code, owner, factor, severity)
              ALERTS{alertname="FleetwatchIncident"}
          )
          or max_over_time(object:fleetwatch_incident_reported:bool[2m])
      # The source of inhibition in alertmanager.yaml. With kind="Spoke", it says that the clusters outside incidents
      # are too few to raise FleetwatchManyClustersFailing.
      - alert: FleetwatchIncidentMember
        expr: |
          object:fleetwatch_incident_inhibited:bool
          or label_replace(
            group without (namespace, exported_namespace, name, kind) (object:fleetwatch_incident_inhibited:bool{kind="HostedCluster"})
            unless (
              count without (namespace, exported_namespace, name, health) (
                hostedcluster:fleetwatch_health:max{health=~"unavailable|degraded"}
                unless ignoring (health) hostedcluster:fleetwatch_silenced:max
                unless ignoring (health, kind) object:fleetwatch_incident_inhibited:bool{kind="HostedCluster"}
              ) >= 3
            ) >= ignoring (namespace) spoke:fleetwatch_hostedclusters:sum / 5,
            "kind", "Spoke", "", ""
          )
        labels:
          severity: none
        annotations:
          summary: An incident stands for this object's alerts. Route this alert to no one.
          runbook_url: docs/runbook.md#fleetwatchincidentmember
      # The cluster has downtime that is silenced, or that another alert has reported. A burn-rate alert waits until
      # that downtime has left its short window.
      - record: hostedcluster:fleetwatch_downtime_excused:bool
        expr: |
          group without () (
            hostedcluster:fleetwatch_error_budget:burnrate5m
            and ignoring (alertname, alertstate, severity, kind, owner) (
              hostedcluster:fleetwatch_silenced:max
              or object:fleetwatch_incident_reported:bool{kind="HostedCluster"}
              or ALERTS{alertname="FleetwatchUserFault", alertstate="firing", kind="HostedCluster"}
              or (
                ALERTS{alertname="FleetwatchHostedClusterUnavailable", alertstate="firing"}
                unless ignoring (alertname) ALERTS{alertname="FleetwatchHostedClusterBudgetBurnFast", alertstate="firing"}
              )
            )
          )

      - alert: FleetwatchHostedClusterUnavailable
        expr: |
          (
            max without (health) (hostedcluster:fleetwatch_health:max{health="unavailable"})
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchHostedClusterUnavailable"})
          )
          unless hostedcluster:fleetwatch_silenced:max
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A hosted cluster's API is not available.
          description: HostedCluster {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} was available before and is unavailable now.
          cause: &hostedcluster-cause |-
            {{ with printf "fleetwatch_hostedcluster_cause_info{spoke=%q,namespace=%q,exported_namespace=%q,name=%q}" $labels.spoke $labels.namespace $labels.exported_namespace $labels.name | query }}
            {{- with first . }}{{ .Labels.type }}{{ with .Labels.reason }}: {{ . }}{{ end }}{{ with .Labels.code }} [{{ . }}]{{ end }}{{ with .Labels.owner }} (owner: {{ . }}){{ end }}{{ end }}
            {{- else }}not known{{ end }}
          runbook_url: docs/runbook.md#fleetwatchhostedclusterunavailable
      - alert: FleetwatchHostedClusterDegraded
        expr: |
          (
            max without (health) (hostedcluster:fleetwatch_health:max{health="degraded"})
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchHostedClusterDegraded"})
          )
          unless hostedcluster:fleetwatch_silenced:max
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A hosted cluster is degraded.
          description: HostedCluster {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} serves, but a condition shows a fault.
          cause: *hostedcluster-cause
          runbook_url: docs/runbook.md#fleetwatchhostedclusterdegraded
      - alert: FleetwatchHostedClusterUnknown
        expr: |
          (
            max without (health) (hostedcluster:fleetwatch_health:max{health="unknown"})
              and ignoring (namespace, exported_namespace, name) spoke:fleetwatch_up:max == 1
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchHostedClusterUnknown"})
          )
          unless hostedcluster:fleetwatch_silenced:max
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A hosted cluster's health is unknown.
          description: HostedCluster {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} has no current Available condition, although its spoke is live.
          cause: *hostedcluster-cause
          runbook_url: docs/runbook.md#fleetwatchhostedclusterunknown
      - alert: FleetwatchHostedClusterStuck
        expr: |
          (
            hostedcluster:fleetwatch_stuck:max
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchHostedClusterStuck"})
          )
          unless ignoring (operation) hostedcluster:fleetwatch_silenced:max
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An install, upgrade or deletion of a hosted cluster is stuck.
          description: HostedCluster {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} has exceeded the time limit for the operation {{ $labels.operation }}.
          cause: *hostedcluster-cause
          runbook_url: docs/runbook.md#fleetwatchhostedclusterstuck
      - alert: FleetwatchHostedClusterBudgetBurnFast
        expr: |
          (
            (
              (
                hostedcluster:fleetwatch_error_budget:burnrate1h > 14.4 and hostedcluster:fleetwatch_error_budget:burnrate5m > 14.4
                unless max_over_time(hostedcluster:fleetwatch_downtime_excused:bool[6m])
              )
              or (
                hostedcluster:fleetwatch_error_budget:burnrate6h > 6 and hostedcluster:fleetwatch_error_budget:burnrate30m > 6
                unless max_over_time(hostedcluster:fleetwatch_downtime_excused:bool[31m])
              )
            )
            and hostedcluster:fleetwatch_burning:bool
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchHostedClusterBudgetBurnFast"})
          )
          unless hostedcluster:fleetwatch_silenced:max
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A hosted cluster is burning its error budget fast.
          description: HostedCluster {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} spent 2% of a 30-day budget for 99.95% availability in an hour, or 5% in six.
          cause: *hostedcluster-cause
          runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnfast
      - alert: FleetwatchHostedClusterBudgetBurnSlow
        expr: |
          (
            hostedcluster:fleetwatch_error_budget:burnrate3d > 1 and hostedcluster:fleetwatch_error_budget:burnrate6h > 1
            unless max_over_time(hostedcluster:fleetwatch_downtime_excused:bool[6h10m])
            and hostedcluster:fleetwatch_burning:bool
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchHostedClusterBudgetBurnSlow"})
          )
          unless hostedcluster:fleetwatch_silenced:max
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A hosted cluster is on course to miss its availability objective.
          description: HostedCluster {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} spent 10% of a 30-day budget for 99.95% availability in three days.
          cause: *hostedcluster-cause
          runbook_url: docs/runbook.md#fleetwatchhostedclusterbudgetburnslow
      - alert: FleetwatchNodePoolWithoutNodes
        expr: |
          (
            max without (health) (nodepool:fleetwatch_health:max{health="unavailable"})
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchNodePoolWithoutNodes"})
          )
          unless nodepool:fleetwatch_silenced:max
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node pool has lost all its nodes.
          description: NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} wants nodes and has none.
          cause: &nodepool-cause |-
            {{ with printf "fleetwatch_nodepool_cause_info{spoke=%q,namespace=%q,exported_namespace=%q,name=%q}" $labels.spoke $labels.namespace $labels.exported_namespace $labels.name | query }}
            {{- with first . }}{{ .Labels.type }}{{ with .Labels.reason }}: {{ . }}{{ end }}{{ with .Labels.code }} [{{ . }}]{{ end }}{{ with .Labels.owner }} (owner: {{ . }}){{ end }}{{ end }}
            {{- else }}not known{{ end }}
          runbook_url: docs/runbook.md#fleetwatchnodepoolwithoutnodes
      - alert: FleetwatchNodePoolDegraded
        expr: |
          (
            max without (health) (nodepool:fleetwatch_health:max{health="degraded"})
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchNodePoolDegraded"})
          )
          unless nodepool:fleetwatch_silenced:max
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node pool is degraded.
          description: NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} has a condition that shows a fault.
          cause: *nodepool-cause
          runbook_url: docs/runbook.md#fleetwatchnodepooldegraded
      - alert: FleetwatchNodePoolStuck
        expr: |
          (
            nodepool:fleetwatch_stuck:max
            or max without (alert) (alert:fleetwatch_held:bool{alert="FleetwatchNodePoolStuck"})
          )
          unless ignoring (operation) nodepool:fleetwatch_silenced:max
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An install, rollout or deletion of a node pool is stuck.
          description: NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} has exceeded the time limit for the operation {{ $labels.operation }}.
          cause: *nodepool-cause
          runbook_url: docs/runbook.md#fleetwatchnodepoolstuck
      # It fires before the object's other alerts, so that it can inhibit them.
      - alert: FleetwatchUserFault
        expr: |
          label_replace(
            (
              group without (container, endpoint, instance, job, pod, service, type, reason, code) (fleetwatch_hostedcluster_cause_info{owner="user"})
              and ignoring (owner, health, operation)
                (hostedcluster:fleetwatch_health:max{health=~"unavailable|degraded"} or hostedcluster:fleetwatch_stuck:max)
              or max without (alert, kind) (alert:fleetwatch_held:bool{alert="FleetwatchUserFault", kind="HostedCluster"})
            )
            unless ignoring (owner) hostedcluster:fleetwatch_silenced:max,
            "kind", "HostedCluster", "", ""
          )
          or label_replace(
            (
              group without (container, endpoint, instance, job, pod, service, type, reason, code) (fleetwatch_nodepool_cause_info{owner="user"})
              and ignoring (owner, health, operation)
                (nodepool:fleetwatch_health:max{health=~"unavailable|degraded"} or nodepool:fleetwatch_stuck:max)
              or max without (alert, kind) (alert:fleetwatch_held:bool{alert="FleetwatchUserFault", kind="NodePool"})
            )
            unless ignoring (owner) nodepool:fleetwatch_silenced:max,
            "kind", "NodePool", "", ""
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A fault is the user's to fix.
          description: '{{ $labels.kind }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} on {{ $labels.spoke }} is unavailable, degraded or stuck, by a cause that its user owns.'
          cause: |-
            {{ with printf "fleetwatch_%s_cause_info{spoke=%q,namespace=%q,exported_namespace=%q,name=%q}" (toLower $labels.kind) $labels.spoke $labels.namespace $labels.exported_namespace $labels.name | query }}
            {{- with first . }}{{ .Labels.type }}{{ with .Labels.reason }}: {{ . }}{{ end }}{{ with .Labels.code }} [{{ . }}]{{ end }}{{ with .Labels.owner }} (owner: {{ . }}){{ end }}{{ end }}
            {{- else }}not known{{ end }}
          runbook_url: docs/runbook.md#fleetwatchuserfault
      - alert: FleetwatchManyClustersFailing
        expr: |
          (
            count without (namespace, exported_namespace, name, health) (
              hostedcluster:fleetwatch_health:max{health=~"unavailable|degraded"}
              unless ignoring (health) hostedcluster:fleetwatch_silenced:max
            ) >= 3
          ) >= ignoring (namespace) spoke:fleetwatch_hostedclusters:sum / 5
          or max without (alert, namespace) (alert:fleetwatch_held:bool{alert="FleetwatchManyClustersFailing"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Many hosted clusters are failing on one spoke.
          description: At least three, and a fifth, of the HostedClusters on {{ $labels.spoke }} are unavailable or degraded.
          runbook_url: docs/runbook.md#fleetwatchmanyclustersfailing

      # Installs, less those that were cancelled or silenced, or that failed by their user's fault.
      - record: spoke:fleetwatch_installs:rate5m
        expr: |
          sum without (owner) (
            max without (container, endpoint, instance, job, namespace, pod, service) (
              rate(fleetwatch_installs_total{outcome=~"succeeded|failed|stuck", owner!="user"}[5m])
            )
          )
      - record: spoke:fleetwatch_installs_blocked:max
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (fleetwatch_installs_blocked)
          or ignoring (namespace) (spoke:fleetwatch_installs_blocked:max and ignoring (region) spoke:fleetwatch_gap:bool)
      # The region "all" is the fleet.
      - record: region:fleetwatch_installs:rate5m
        expr: |
          sum without (spoke) (spoke:fleetwatch_installs:rate5m)
          or label_replace(sum without (spoke, region) (spoke:fleetwatch_installs:rate5m), "region", "all", "", "")
      # A blocked install that turns stuck leaves this average as fast as it enters the sums below.
      - record: region:fleetwatch_installs_blocked:avg5m
        expr: |
          label_replace(
            sum without (spoke) (avg_over_time(spoke:fleetwatch_installs_blocked:max[5m]))
            or label_replace(sum without (spoke, region) (avg_over_time(spoke:fleetwatch_installs_blocked:max[5m])), "region", "all", "", ""),
            "outcome", "blocked", "", ""
          )
      # Sums of short windows, because a spoke may have moved to another shard. Those that are blocked now count as failing.
      - record: region:fleetwatch_installs:increase30m
        expr: 60 * sum_over_time(region:fleetwatch_installs:rate5m[30m:1m]) or region:fleetwatch_installs_blocked:avg5m
      - record: region:fleetwatch_install_budget:burnrate30m
        expr: |
          sum without (outcome) (region:fleetwatch_installs:increase30m{outcome!="succeeded"})
          / sum without (outcome) (region:fleetwatch_installs:increase30m) / (1 - 98 / 100)
      - record: region:fleetwatch_installs:increase1h
        expr: 60 * sum_over_time(region:fleetwatch_installs:rate5m[1h:1m]) or region:fleetwatch_installs_blocked:avg5m
      - record: region:fleetwatch_install_budget:burnrate1h
        expr: |
          sum without (outcome) (region:fleetwatch_installs:increase1h{outcome!="succeeded"})
          / sum without (outcome) (region:fleetwatch_installs:increase1h) / (1 - 98 / 100)
      - record: region:fleetwatch_installs:increase6h
        expr: 60 * sum_over_time(region:fleetwatch_installs:rate5m[6h:1m]) or region:fleetwatch_installs_blocked:avg5m
      - record: region:fleetwatch_install_budget:burnrate6h
        expr: |
          sum without (outcome) (region:fleetwatch_installs:increase6h{outcome!="succeeded"})
          / sum without (outcome) (region:fleetwatch_installs:increase6h) / (1 - 98 / 100)
      # It takes two failures; the sums are not whole numbers. Half an hour with no installs at all is no recovery.
      - record: region:fleetwatch_installs_failing:bool
        expr: |
          group without () (
            (
              region:fleetwatch_install_budget:burnrate1h > 14.4
                and sum without (outcome) (region:fleetwatch_installs:increase1h{outcome!="succeeded"}) > 1.5
              or region:fleetwatch_install_budget:burnrate6h > 6
                and sum without (outcome) (region:fleetwatch_installs:increase6h{outcome!="succeeded"}) > 1.5
            )
            unless region:fleetwatch_install_budget:burnrate30m < 6
          )
      - alert: FleetwatchInstallsFailing
        expr: |
          region:fleetwatch_installs_failing:bool{region!="all"}
          or ignoring (region) region:fleetwatch_installs_failing:bool{region="all"}
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Installs of hosted clusters are failing.
          description: >-
            Too many installs {{ if eq $labels.region "all" }}in the fleet{{ else if eq $labels.region "none" }}with no region{{ else }}in {{ $labels.region }}{{ end }}
            are blocked, got stuck or were deleted while failing.
          runbook_url: docs/runbook.md#fleetwatchinstallsfailing

      - record: spoke:fleetwatch_capacity_used:ratio
        expr: |
          sum without (namespace, health) (spoke:fleetwatch_hostedclusters:max)
          / max without (container, endpoint, instance, job, namespace, pod, service) (
            fleetwatch_spoke_capacity_hostedclusters
          )
          or ignoring (namespace) (spoke:fleetwatch_capacity_used:ratio and spoke:fleetwatch_gap:bool)
      - alert: FleetwatchSpokeNearCapacity
        expr: spoke:fleetwatch_capacity_used:ratio >= 0.6
        for: 15m
        labels:
          severity: info
        annotations:
          summary: A spoke is filling up.
          description: '{{ $labels.spoke }} holds {{ humanizePercentage $value }} of the HostedClusters that --spoke-capacity allows.'
          runbook_url: docs/runbook.md#fleetwatchspokenearcapacity
      - alert: FleetwatchSpokeAlmostFull
        expr: spoke:fleetwatch_capacity_used:ratio >= 0.85
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A spoke is almost full.
          description: '{{ $labels.spoke }} holds {{ humanizePercentage $value }} of the HostedClusters that --spoke-capacity allows.'
          runbook_url: docs/runbook.md#fleetwatchspokealmostfull
      - alert: FleetwatchSpokeLost
        expr: |
          last_over_time(spoke:fleetwatch_up:max[5m]) == 0 and spoke:fleetwatch_known:max
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A spoke cannot be watched.
          description: |-
            The health of every cluster on {{ $labels.spoke }} is unknown.
            {{- if printf "fleetwatch_spoke_operator_up{spoke=%q} == 0" $labels.spoke | query }} Its HyperShift operator has stopped.{{ end }}
          runbook_url: docs/runbook.md#fleetwatchspokelost
      # Flapping resets the `for` timers of FleetwatchSpokeLost and of the alerts for the spoke's clusters.
      - alert: FleetwatchSpokeFlapping
        expr: |
          changes(spoke:fleetwatch_up:max[30m]) >= 6 and spoke:fleetwatch_known:max
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A spoke keeps being lost.
          description: '{{ $labels.spoke }} was lost three times in half an hour, and alerts for its clusters may not fire.'
          runbook_url: docs/runbook.md#fleetwatchspokeflapping
      - alert: FleetwatchSpokeUnwatched
        expr: |
          spoke:fleetwatch_known:max
          unless spoke:fleetwatch_up:max
          and ignoring (spoke) last_over_time(fleet:fleetwatch_shards:count[4m])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No shard exports a spoke.
          description: The spoke {{ $labels.spoke }} is in the fleet, but no shard that Prometheus scrapes exports it.
          runbook_url: docs/runbook.md#fleetwatchspokeunwatched
      # Ignore a credential that was renewed in the last day: it is short-lived on purpose.
      - alert: FleetwatchSpokeCredentialExpiring
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (
            last_over_time(fleetwatch_spoke_credential_expiry_timestamp_seconds[5m])
          ) - time() < 7 * 86400
          unless max without (container, endpoint, instance, job, namespace, pod, service) (
            changes(fleetwatch_spoke_credential_expiry_timestamp_seconds[1d])
          ) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A spoke's credential expires within a week.
          description: 'The credential for {{ $labels.spoke }} {{ if gt $value 0.0 }}expires in {{ humanizeDuration $value }}{{ else }}has expired{{ end }}.'
          runbook_url: docs/runbook.md#fleetwatchspokecredentialexpiring
      # The first half keeps external labels, so it also fires when only one of several installations is down.
      - alert: FleetwatchDown
        expr: |
          (last_over_time(fleet:fleetwatch_shards:count[1d]) unless fleet:fleetwatch_shards:count)
          or (absent(fleet:fleetwatch_shards:count) unless on () last_over_time(fleet:fleetwatch_shards:count[1d]))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No fleetwatch shard is being scraped.
          description: The health of every hosted cluster is unknown, and no new cluster alert can fire.
          runbook_url: docs/runbook.md#fleetwatchdown
      - alert: FleetwatchNoSpokes
        expr: |
          fleet:fleetwatch_shards:count unless ignoring (spoke) spoke:fleetwatch_known:max
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: fleetwatch knows no spoke.
          description: Its shards run and watch nothing, so no alert can fire for any cluster.
          runbook_url: docs/runbook.md#fleetwatchnospokes
      - alert: FleetwatchDiscoveryDown
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (last_over_time(fleetwatch_discovery_up[2m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Spokes cannot be discovered.
          description: No shard can read the source {{ $labels.source }}, so new spokes and new credentials are missed.
          runbook_url: docs/runbook.md#fleetwatchdiscoverydown
      - alert: FleetwatchHistoryDown
        expr: |
          min without (container, endpoint, instance, job, namespace, pod, service) (last_over_time(fleetwatch_history_up[2m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A shard cannot save its history.
          description: The shard still watches, but cannot write to its database or state directory. Unsaved history is lost when its buffer fills or the shard restarts.
          runbook_url: docs/runbook.md#fleetwatchhistorydown
      - alert: FleetwatchClockWrong
        expr: |
          max without (container, endpoint, instance, job, namespace, pod, service) (abs(last_over_time(fleetwatch_clock_offset_seconds[2m]))) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The clock of a shard's node is wrong.
          description: It is {{ $value | humanizeDuration }} from the time that the other clocks agree on. History is dated by the agreed time, but the shard's log is not.
          runbook_url: docs/runbook.md#fleetwatchclockwrong
