# What each condition type means. A --rules file has this format: see docs/health.md.
# Model-labelled from HyperShift's source. Where two causes rank equally, the earlier row wins.
HostedCluster:
  - {type: Available, good: true, role: availability, ordinaryWhen: [installing]}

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
  - {type: InfrastructureReady, good: true, role: blocks, explains: Available, owner: cloud, precedence: 1, ordinaryWhen: [installing]}
  - {type: KubeAPIServerAvailable, good: true, role: blocks, explains: Available, owner: operator, ordinaryWhen: [installing]}
  - {type: UnmanagedEtcdAvailable, good: true, role: blocks, explains: KubeAPIServerAvailable, owner: user}
  - {type: EtcdAvailable, good: true, role: blocks, explains: KubeAPIServerAvailable, owner: operator, ordinaryWhen: [installing]}
  - {type: EtcdRecoveryActive, good: false, role: degrades, explains: EtcdAvailable, owner: operator, faultReasons: [EtcdRecoveryJobFailed]}
  - {type: ValidAWSKMSConfig, good: true, role: degrades, explains: KubeAPIServerAvailable, owner: cloud}
  - {type: ValidAzureKMSConfig, good: true, role: degrades, explains: KubeAPIServerAvailable, owner: cloud}
  - {type: ExternalDNSReachable, good: true, role: degrades, explains: Available, owner: cloud, ordinaryWhen: [installing]}

  # Private networking.
  - {type: AWSEndpointAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing]}
  - {type: AWSEndpointServiceAvailable, good: true, role: degrades, explains: AWSEndpointAvailable, owner: cloud, ordinaryWhen: [installing]}
  - {type: GCPEndpointAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing]}
  - {type: GCPServiceAttachmentAvailable, good: true, role: degrades, explains: GCPEndpointAvailable, owner: cloud, ordinaryWhen: [installing]}
  - {type: AzurePrivateLinkServiceAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing]}
  - {type: AzureInternalLoadBalancerAvailable, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing]}
  - {type: AzurePLSCreated, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing]}
  - {type: AzurePrivateEndpointAvailable, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing]}
  - {type: AzurePrivateDNSAvailable, good: true, role: degrades, explains: AzurePrivateLinkServiceAvailable, owner: cloud, ordinaryWhen: [installing]}

  # Identity, proxies and the connection to the nodes.
  - {type: ValidOIDCConfiguration, good: true, role: degrades, owner: cloud}
  - {type: ValidAWSIdentityProvider, good: true, role: degrades, owner: cloud, whileDeleting: too}
  - {type: ValidProxyConfiguration, good: true, role: degrades, owner: user}
  - {type: ValidIDPConfiguration, good: true, role: degrades, owner: user}
  - {type: AWSDefaultSecurityGroupCreated, good: true, role: degrades, owner: cloud}
  - {type: IgnitionServerValidReleaseInfo, good: true, role: degrades, owner: user}
  - {type: IgnitionEndpointAvailable, good: true, role: degrades, owner: operator, ordinaryWhen: [installing]}
  - {type: DataPlaneConnectionAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing]}
  - {type: ControlPlaneConnectionAvailable, good: true, role: degrades, owner: cloud, ordinaryWhen: [installing]}

  # Catch-alls, and the cluster version operator.
  - {type: ClusterVersionReleaseAccepted, good: true, role: degrades, owner: user}
  - {type: Degraded, good: false, role: degrades, owner: operator, ordinaryWhen: [installing]}
  - {type: ClusterVersionSucceeding, good: true, role: degrades, owner: operator, ordinaryWhen: [installing, noWorkers, workersJoining]}
  - {type: ClusterVersionFailing, good: false, role: degrades, owner: operator, ordinaryWhen: [installing, noWorkers, workersJoining]}
  - {type: ClusterVersionAvailable, good: true, role: degrades, owner: operator, ordinaryWhen: [installing, noWorkers, workersJoining, firstRollout]}
  - {type: ConfigOperatorReconciliationSucceeded, good: true, role: degrades, owner: operator, ordinaryWhen: [installing]}
  - {type: ReconciliationSucceeded, good: true, role: degrades, owner: operator, ordinaryWhen: [installing]}

  # Changes under way.
  - {type: ClusterVersionProgressing, good: false, role: progress, ordinaryWhen: [controlPlaneCurrent]}
  - {type: Progressing, good: false, role: progress, faultReasons: [Blocked], ordinaryWhen: [paused]}
  - {type: EtcdDataEncryptionUpToDate, good: true, role: progress, owner: operator, faultReasons: [ReEncryptionFailed]}
  - {type: HostedClusterRestoredFromBackup, good: true, role: progress, owner: operator}
  - {type: CloudResourcesDestroyed, good: true, role: progress, owner: cloud, whileDeleting: only}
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
  - {type: AutoNodeEnabled, role: info}
  - {type: PublicEndpointExposed, role: info}

NodePool:
  - {type: Ready, good: true, role: availability, faultReasons: [TooManyUnhealthy], ordinaryWhen: [installing, noNodesWanted, scaling, rolling]}

  # Input that HyperShift rejects. Existing nodes go on serving.
  - {type: ValidReleaseImage, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidArchPlatform, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidMachineConfig, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidTuningConfig, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidPlatformImage, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: ValidMachineTemplate, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}
  - {type: UpdateManagementEnabled, good: true, role: blocks, explains: Ready, owner: user, precedence: 2}

  # From machine to node.
  - {type: IgnitionEndpointAvailable, good: true, role: blocks, explains: Ready, owner: operator, ordinaryWhen: [installing]}
  - {type: AWSSecurityGroupAvailable, good: true, role: blocks, explains: Ready, owner: cloud, ordinaryWhen: [installing]}
  - type: AllNodesHealthy
    good: true
    role: degrades
    explains: Ready
    owner: operator
    ordinaryWhen: [noNodesWanted, scaling, rolling]
    waitingReasons: &on-their-way ["WaitingFor*", NodeProvisioning, Provisioning, Creating, InstanceProvisionStarted, InstanceNotReady, Deleting, Draining]
  - type: AllMachinesReady
    good: true
    role: degrades
    explains: AllNodesHealthy
    owner: cloud
    ordinaryWhen: [noNodesWanted, scaling, rolling]
    waitingReasons: *on-their-way
    faultReasons: [InstanceProvisionFailed]
  - {type: ReachedIgnitionEndpoint, good: true, role: blocks, explains: AllNodesHealthy, owner: cloud, ordinaryWhen: [installing, noNodesWanted, allNodes, scaling, rolling]}
  - {type: ValidGeneratedPayload, good: true, role: blocks, explains: ReachedIgnitionEndpoint, owner: operator, waitingReasons: [NotFound], emptyIsFault: true}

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
