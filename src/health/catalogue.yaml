# What each condition type means. A --rules file has this format: see docs/health.md.
# Model-labelled from the source of HyperShift, Cluster API and its providers. Where two causes rank equally, the earlier row wins.
HostedCluster:
  - {type: Available, good: true, role: availability, ordinaryWhen: [installing], gracePeriod: &install 30m}

  # Input that HyperShift rejects. A running cluster goes on serving.
  - {type: ValidConfiguration, good: true, role: blocks, explains: Available, owner: user, precedence: 2}
  - {type: ValidReleaseImage, good: true, role: blocks, explains: Available, owner: user, precedence: 2}
  - {type: SupportedHostedCluster, good: true, role: blocks, explains: Available, owner: user, precedence: 2}
  - {type: ValidHostedControlPlaneConfiguration, good: true, role: blocks, explains: Available, owner: user, precedence: 2}
  - {type: ValidReleaseInfo, good: true, role: blocks, explains: Available, owner: user, precedence: 2}
  - {type: PlatformCredentialsFound, good: true, role: blocks, explains: Available, owner: user, precedence: 2}
  - {type: ValidGCPWorkloadIdentity, good: true, role: blocks, explains: PlatformCredentialsFound, owner: user, precedence: 2}
  - {type: ValidGCPCredentials, good: true, role: blocks, explains: PlatformCredentialsFound, owner: cloud, precedence: 2}

  # What the API server depends on.
  - {type: InfrastructureReady, good: true, role: blocks, explains: Available, owner: cloud, precedence: 1, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: KubeAPIServerAvailable, good: true, role: blocks, explains: Available, owner: operator, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: UnmanagedEtcdAvailable, good: true, role: blocks, explains: KubeAPIServerAvailable, owner: user}
  - {type: EtcdAvailable, good: true, role: blocks, explains: KubeAPIServerAvailable, owner: operator, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: EtcdRecoveryActive, good: false, role: degrades, explains: EtcdAvailable, owner: operator, faultReasons: [EtcdRecoveryJobFailed]}
  - {type: ValidAWSKMSConfig, good: true, role: degrades, explains: KubeAPIServerAvailable, owner: cloud}
  - {type: ValidAzureKMSConfig, good: true, role: degrades, explains: KubeAPIServerAvailable, owner: cloud}
  - {type: ExternalDNSReachable, good: true, role: degrades, explains: Available, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}

  # Private networking.
  - {type: AWSEndpointAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: AWSEndpointServiceAvailable, good: true, role: degrades, explains: AWSEndpointAvailable, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: GCPEndpointAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: GCPServiceAttachmentAvailable, good: true, role: degrades, explains: GCPEndpointAvailable, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: AzurePrivateLinkServiceAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: AzureInternalLoadBalancerAvailable, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: AzurePLSCreated, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: AzurePrivateEndpointAvailable, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: AzurePrivateDNSAvailable, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing], gracePeriod: *install}

  # Identity, proxies and the connection to the nodes.
  - {type: ValidOIDCConfiguration, good: true, role: degrades, owner: cloud}
  - {type: ValidAWSIdentityProvider, good: true, role: degrades, owner: cloud, whileDeleting: too}
  - {type: ValidProxyConfiguration, good: true, role: degrades, owner: user}
  - {type: ValidIDPConfiguration, good: true, role: degrades, owner: user}
  - {type: AWSDefaultSecurityGroupCreated, good: true, role: degrades, owner: cloud}
  - {type: IgnitionServerValidReleaseInfo, good: true, role: degrades, owner: user}
  - {type: IgnitionEndpointAvailable, good: true, role: degrades, owner: operator, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: DataPlaneConnectionAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing, workersJoining, workersLeaving], gracePeriod: 15m}
  - {type: ControlPlaneConnectionAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing, workersJoining, workersLeaving], gracePeriod: 15m}

  # Catch-alls, and the cluster version operator.
  - {type: ClusterVersionReleaseAccepted, good: true, role: degrades, owner: user}
  - {type: Degraded, good: false, role: degrades, owner: operator, ordinaryWhen: [installing], waitingReasons: [UnavailableReplicas], gracePeriod: 25m}
  - type: ClusterVersionSucceeding
    good: true
    role: degrades
    owner: operator
    ordinaryWhen: [installing, noWorkers, workersJoining, workersLeaving]
    # A bare-metal host takes far longer than a virtual machine to boot and install.
    gracePeriod: &nodes-join {default: 30m, Agent: 90m, None: 90m, PowerVS: 60m}
  - {type: ClusterVersionFailing, good: false, role: degrades, owner: operator, ordinaryWhen: [installing, noWorkers, workersJoining, workersLeaving], gracePeriod: *nodes-join}
  - {type: ClusterVersionAvailable, good: true, role: degrades, owner: operator, ordinaryWhen: [installing, noWorkers, workersJoining, workersLeaving, firstRollout], gracePeriod: *nodes-join}
  - {type: ConfigOperatorReconciliationSucceeded, good: true, role: degrades, owner: operator, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: ReconciliationSucceeded, good: true, role: degrades, owner: operator, ordinaryWhen: [installing], gracePeriod: 15m, explainsInstall: true, whileDeleting: too}

  # False is ordinary for these two, except for the reasons given.
  - {type: PublicEndpointExposed, good: true, role: info, owner: cloud, waitingReasons: [ConvergenceInProgress], gracePeriod: 20m}
  - {type: AutoNodeEnabled, good: true, role: info, owner: operator, waitingReasons: [AutoNodeProgressing, AutoNodeEvaluationFailed], gracePeriod: 30m}

  # No object has this condition. The row gives the period of the inferred cause.
  - {type: ObservedGeneration, role: info, gracePeriod: 15m}

  # Changes under way.
  - {type: ClusterVersionProgressing, good: false, role: progress, ordinaryWhen: [controlPlaneCurrent]}
  - {type: Progressing, good: false, role: progress, faultReasons: [Blocked], ordinaryWhen: [paused]}
  - {type: EtcdDataEncryptionUpToDate, good: true, role: progress, owner: operator, faultReasons: [ReEncryptionFailed]}
  - {type: HostedClusterRestoredFromBackup, good: true, role: progress, owner: operator}
  - {type: CloudResourcesDestroyed, good: true, role: progress, owner: cloud, whileDeleting: only, faultReasons: [ErrorOccurred, CloudResourcesDeletionTimedOut, CloudResourcesCleanupSkipped]}
  - {type: AWSDefaultSecurityGroupDeleted, good: true, role: progress, owner: cloud, whileDeleting: only, faultReasons: [AWSError]}

  # Advice only: these never change the health.
  - {type: ReconciliationActive, good: true, role: advice, owner: user}
  - {type: ClusterVersionUpgradeable, good: true, role: advice, owner: user}
  - {type: ClusterVersionRetrievedUpdates, good: true, role: advice, owner: user}
  - {type: EtcdBackupSucceeded, good: true, role: advice, owner: operator}
  - {type: ValidKubeVirtInfraNetworkMTU, good: true, role: advice, owner: cloud}
  - {type: ValidKubeVirtInfraNetworkPolicyRBAC, good: true, role: advice, owner: cloud}
  - {type: KubeVirtNodesLiveMigratable, good: true, role: advice, owner: user}
  - {type: ClusterSizeTransitionPending, good: false, role: advice}
  - {type: ClusterSizeTransitionRequired, role: info}
  - {type: ClusterSizeComputed, role: info}
  - {type: HostedClusterDestroyed, role: info}

NodePool:
  - {type: Ready, good: true, role: availability, faultReasons: [TooManyUnhealthy], ordinaryWhen: [installing, noNodesWanted, scaling, rolling], gracePeriod: *nodes-join}

  # Input that HyperShift rejects. Existing nodes go on serving.
  - {type: ValidReleaseImage, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidArchPlatform, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidMachineConfig, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidTuningConfig, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidPlatformImage, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidMachineTemplate, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: UpdateManagementEnabled, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}

  # From machine to node.
  - {type: IgnitionEndpointAvailable, good: true, role: blocks, explains: Ready, owner: operator, precedence: 1, ordinaryWhen: [installing], gracePeriod: *install}
  - {type: AWSSecurityGroupAvailable, good: true, role: blocks, explains: Ready, owner: cloud, precedence: 1, ordinaryWhen: [installing], gracePeriod: *install}
  - type: AllNodesHealthy
    good: true
    role: degrades
    explains: Ready
    owner: operator
    ordinaryWhen: [noNodesWanted, scaling, rolling]
    gracePeriod: &machines {default: 25m, Agent: 80m, PowerVS: 50m}
    waitingReasons: &on-their-way [
      # Cluster API. It says InspectionFailed of every machine that has no node yet.
      "WaitingFor*", WaitingExternalHook, NodeProvisioning, Provisioning, InspectionFailed, NodeDoesNotExist,
      NotReady, ReadyUnknown, NotProvisioned, InPlaceUpdating, ReasonsTruncated,
      Draining, DrainingNode, Deleting, DeletingNode, Deleted, NodeDeleted, ObjectDeleted, ObjectDoesNotExist, DeletionCompleted,
      # AWS, OpenStack and PowerVS. Only on AWS is a new instance not found at first.
      InstanceProvisionStarted, InstanceNotReady, AWS/InstanceNotFound, InstanceDeleting, InstanceStateUnknown,
      # Azure.
      Creating, Updating, VMCreating, VMUpdating, VMDeleting, BootstrapInProgress,
      # KubeVirt, which says BootstrapFailed until the bootstrap has finished.
      VMNotReady, DVNotReady, DVPending, Bootstrapping, KubeVirt/BootstrapFailed,
      # Agent.
      AgentNotYetFound, InstallationNotStarted, InstallationInProgress, "Agent/Validations*", Agent/ConditionNotFound, Agent/AgentNotReady,
      Agent/AgentIsNotApproved, Agent/UnknownStatus, Agent/Binding, "Agent/Unbinding*",
    ]
    # A node that has just registered says the same as one that has died.
    scalingReasons: [NodeConditionsFailed, NodeNotHealthy, NodeHealthyUnknown, NodeNotReady, NodeReadyUnknown]
    symptomReasons: [AsExpected, NotFound]
  - type: AllMachinesReady
    good: true
    role: blocks
    explains: AllNodesHealthy
    owner: cloud
    ordinaryWhen: [noNodesWanted, scaling, rolling]
    gracePeriod: *machines
    waitingReasons: *on-their-way
    # In Cluster API's v1beta2, NotReady and ReadyUnknown only sum up the machine's other conditions.
    symptomReasons: [NotReady, ReadyUnknown, AsExpected, NotFound]
    faultReasons: [
      # Cluster API.
      DrainingFailed, DeletionFailed, InPlaceUpdateFailed, MachineHasFailure, NodeStartupTimeout,
      # AWS and PowerVS.
      InstanceProvisionFailed, SecurityGroupsSyncFailed, InstanceErrored,
      # Azure.
      Failed, VMProvisionFailed, UserAssignedIdentityMissing, Azure/BootstrapFailed,
      # KubeVirt.
      VMCreateFailed, DVFailed, DVImagePullFailed, Unschedulable,
      # OpenStack.
      InstanceCreateFailed, InstanceStateError, InstanceDeleteFailed, InvalidMachineSpec, OpenStackError, DependencyFailed,
      FloatingIPError, UnableToFindFloatingIPNetwork,
      # Agent.
      NoSuitableAgents, InstallationFailed, Agent/InputError,
    ]
  - {type: ReachedIgnitionEndpoint, good: true, role: blocks, explains: AllNodesHealthy, owner: cloud, ordinaryWhen: [installing, noNodesWanted, allNodes, scaling, rolling], gracePeriod: *machines}
  - {type: ValidGeneratedPayload, good: true, role: blocks, explains: ReachedIgnitionEndpoint, owner: operator, waitingReasons: [NotFound], gracePeriod: *install, emptyIsFault: true}

  - {type: ValidPlatformConfig, good: true, role: degrades, owner: user}
  - {type: ClusterNetworkCIDRConflict, good: false, role: degrades, owner: user}
  - {type: performance.operator.openshift.io/Degraded, good: false, role: degrades, owner: user}

  # Changes under way.
  - {type: UpdatingVersion, good: false, role: progress, faultReasons: [InplaceUpgradeFailed]}
  - {type: UpdatingConfig, good: false, role: progress, faultReasons: [InplaceUpgradeFailed]}
  - {type: UpdatingPlatformMachineTemplate, good: false, role: progress, faultReasons: [InplaceUpgradeFailed]}

  # Advice only: these never change the health.
  - {type: ReconciliationActive, good: true, role: advice, owner: user}
  - {type: SupportedVersionSkew, good: true, role: advice, owner: user}
  - {type: AWSResourceTagConflict, good: false, role: advice, owner: user}
  - {type: KubeVirtNodesLiveMigratable, good: true, role: advice, owner: user}
  - {type: performance.operator.openshift.io/Available, good: true, role: advice, owner: user}
  - {type: performance.operator.openshift.io/Upgradeable, good: true, role: advice, owner: user}
  - {type: performance.operator.openshift.io/Progressing, good: false, role: advice}
  - {type: AutoscalingEnabled, role: info, faultReasons: [ValidationFailed]}
  - {type: AutorepairEnabled, role: info}

  # No object has these conditions. The rows give the periods of the inferred causes.
  - {type: Replicas, role: info, gracePeriod: 20m}
  - {type: ObservedGeneration, role: info, gracePeriod: 15m}
