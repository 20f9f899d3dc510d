# Alertmanager routing for fleetwatch's rules. Give the receivers their integrations, or merge the routes and the
# inhibition rules into your own configuration. See docs/alerts.md.
route:
  receiver: on-call
  group_by: [alertname, spoke]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - matchers: [alertname = FleetwatchIncidentMember]
      receiver: "null"
    # One fault can be several incidents, as of clusters and of their pools. They share a factor, and so a notification.
    - matchers: [alertname = FleetwatchIncident]
      group_by: [alertname, factor]
      routes:
        - matchers: [owner = user]
          receiver: user
          routes:
            - {matchers: [factor = none], group_by: [alertname, incident]}
        - {matchers: [factor = none], group_by: [alertname, incident]}
    - matchers: [alertname = FleetwatchUserFault]
      receiver: user
      group_by: [alertname, spoke, namespace, exported_namespace]
    - matchers: [alertname = FleetwatchInstallsFailing]
      group_by: [alertname, region]

receivers:
  - name: on-call
  # Whoever talks to the clusters' users.
  - name: user
  - name: "null"

# If several installations share this Alertmanager, add the label that tells them apart to each `equal` and `group_by`.
inhibit_rules:
  # An incident stands for its members.
  - source_matchers: [alertname = FleetwatchIncidentMember]
    target_matchers: [alertname = FleetwatchUserFault]
    equal: [kind, spoke, namespace, exported_namespace, name]
  - source_matchers: [alertname = FleetwatchIncidentMember, kind = Spoke]
    target_matchers: [alertname = FleetwatchManyClustersFailing]
    equal: [spoke]
  # A member's own alerts do not reach on-call, and nor do those of an object whose fault is the user's.
  - source_matchers: ['alertname =~ "FleetwatchIncidentMember|FleetwatchUserFault"', kind = HostedCluster]
    target_matchers: ['alertname =~ "FleetwatchHostedCluster.+"']
    equal: [spoke, namespace, exported_namespace, name]
  - source_matchers: ['alertname =~ "FleetwatchIncidentMember|FleetwatchUserFault"', kind = NodePool]
    target_matchers: ['alertname =~ "FleetwatchNodePool.+"']
    equal: [spoke, namespace, exported_namespace, name]
  # The fast burn starts before the other alerts of an outage and ends after FleetwatchHostedClusterUnavailable, so it is the page.
  - source_matchers: [alertname = FleetwatchHostedClusterBudgetBurnFast]
    target_matchers: ['alertname =~ "FleetwatchHostedCluster(Unavailable|BudgetBurnSlow)"']
    equal: [spoke, namespace, exported_namespace, name]
