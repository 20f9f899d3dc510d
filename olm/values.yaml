# Where the bundle differs from the chart's values.yaml. docs/olm.md says how to make a bundle with other values.

# OLM cannot scale the fleet afterwards, and sharding starts to help at three.
replicas: 3

database:
  existingSecret: fleetwatch-database
