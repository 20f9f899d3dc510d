apiVersion: v2
name: fleetwatch
description: Says what is wrong with a fleet of OpenShift hosted control planes, and why
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [openshift, hypershift, prometheus, monitoring]
annotations:
  artifacthub.io/license: Apache-2.0
