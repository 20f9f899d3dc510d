# The code and owner of a fault. The first row that fits wins, and rows from --rules come before these: see docs/health.md.
# Model-labelled from HyperShift's source and the error codes of the clouds.
codes:
  - {code: kms, owner: user, types: [ValidAWSKMSConfig, ValidAzureKMSConfig]}
  - code: kms
    owner: user
    types: [Available, Degraded, KubeAPIServerAvailable, EtcdDataEncryptionUpToDate, ValidConfiguration, ValidHostedControlPlaneConfiguration, ReconciliationSucceeded]
    # As a word of its own, since a cluster's name may hold it too.
    message: '(^|[\s(])kms([\s:,)]|$)|kms-(plugin|provider)'

  # These conditions fetch nothing but images. Any other must name an image too.
  - code: registry
    owner: operator
    types: &fetch-images [ValidReleaseImage, ValidReleaseInfo, IgnitionServerValidReleaseInfo, ClusterVersionReleaseAccepted]
    message: &unreachable 'dial tcp|connection (refused|reset|timed out)|no such host|no route to host|unreachable|timeout|deadline exceeded|\bEOF\b|closed network connection|broken pipe|proxyconnect|tls[ :]|x509|HTTP response to HTTPS|bad gateway|service unavailable|internal server error|(status|code|HTTP):? 5[0-9][0-9]\b'
  - code: registry
    owner: operator
    message:
      - &image 'release (image|manifest|payload|metadata|info)|image (metadata|manifest)|pull(ing)? (the )?image|ImagePull|container registry|/v2/'
      - *unreachable
  - code: registry
    owner: user
    types: *fetch-images
    message: &refused 'unauthorized|authentication required|denied|forbidden|(manifest|name|blob)[ _]unknown|too ?many ?requests|invalid username|(manifest|tag|repository)[^:"]* not found'
  - {code: registry, owner: user, message: [*image, *refused]}
  - {code: registry, owner: user, reasons: [DVImagePullFailed]}

  # These say "quota" and mean something else: a limit on the rate of calls, etcd's size, or a ResourceQuota of the spoke.
  - {code: throttled, owner: cloud, message: 'retry quota exceeded|rate_?limit_?exceeded'}
  - {code: storage, owner: operator, types: [EtcdAvailable], message: 'quota|database space'}
  - {code: scheduling, owner: operator, types: [ReconciliationSucceeded, Available, Degraded, KubeAPIServerAvailable], message: 'exceeded quota:'}
  - code: quota
    owner: user
    immediate: true
    message: '(?s)quota.*(exceed|used up|exhaust|reached|insufficient)|(exceed|no |out of|insufficient|not enough|over).*quota|\b(Vcpu|Instance|Address|Volume|Vpc|VpcEndpoint|NatGateway|NetworkInterface|Resource|(RulesPer)?SecurityGroup)?LimitExceeded|MaxSpotInstanceCountExceeded|TooManyLoadBalancers|CountLimitReached'

  - code: capacity
    owner: cloud
    immediate: true
    message: 'Insufficient(Instance|Host|ReservedInstance|Volume)?Capacity|ReservationCapacityExceeded|UnfulfillableCapacity|not have sufficient .*capacity|AllocationFailed|Overconstrained|SkuNotAvailable|RESOURCE_POOL_EXHAUSTED|not have enough resources|No valid host'
  - {code: capacity, owner: cloud, types: [AllMachinesReady], reasons: [NoSuitableAgents, Unschedulable]}

  - {code: throttled, owner: cloud, message: 'RequestLimitExceeded|Throttl|TooManyRequests|429 too many requests|rate exceeded|(response|status ?code):? 429\b'}

  - {code: credentials, owner: user, types: [ValidAWSIdentityProvider, ValidGCPCredentials, ValidGCPWorkloadIdentity]}
  - {code: credentials, owner: user, reasons: [InvalidIAMRole, InvalidAzureCredentials, InvalidIdentityProvider, UserAssignedIdentityMissing]}
  - code: credentials
    owner: user
    message: 'Access ?Denied|UnauthorizedOperation|AuthFailure|Auth(orization|entication) ?Failed|InvalidClientTokenId|ExpiredToken|InvalidIdentityToken|WebIdentityErr|AADSTS[0-9]|invalid_client|PERMISSION_DENIED|not authorized to perform|does not have (authorization|permission)|Required .\S+. permission|invalid_grant|requires authentication|Policy doesn.t allow|RequestDisallowedByPolicy|AssumeRoleWithWebIdentity|(refresh|retrieve) (cached )?credentials|PermissionDenied'

  - code: configuration
    owner: user
    types: [
      ValidConfiguration, ValidReleaseImage, SupportedHostedCluster, ValidHostedControlPlaneConfiguration, PlatformCredentialsFound,
      ValidProxyConfiguration, ValidIDPConfiguration, ValidArchPlatform, ValidMachineConfig, ValidTuningConfig, ValidPlatformImage,
      ValidMachineTemplate, ValidPlatformConfig, UpdateManagementEnabled, AutoscalingEnabled, ClusterNetworkCIDRConflict,
    ]
  - {code: configuration, owner: user, reasons: [InvalidMachineSpec, InvalidConfiguration, SecretNotFound, Blocked, Agent/InputError]}
  - {code: configuration, owner: user, types: [ReconciliationSucceeded, "Valid*", IgnitionServerValidReleaseInfo], message: '(secret|configmap)s? "?[^ ]+"? (not found|does not exist)'}
  - {code: configuration, owner: user, message: 'InvalidParameter|Invalid(AMIID|SubnetID|Group|KeyPair)\.|InvalidResourceReference'}

  - {code: storage, owner: operator, types: &control-plane-pods [Available, Degraded, EtcdAvailable, KubeAPIServerAvailable, IgnitionEndpointAvailable], message: '\bvolumes?\b|\bpvc\b|PersistentVolume|FailedMount|FailedAttach|no space left'}
  - {code: scheduling, owner: operator, types: *control-plane-pods, message: 'FailedScheduling|unschedulable|(cannot|not) be scheduled|nodes are available|Insufficient (cpu|memory)'}

  - code: network
    owner: cloud
    types: [
      InfrastructureReady, ExternalDNSReachable, PublicEndpointExposed, DataPlaneConnectionAvailable, ControlPlaneConnectionAvailable,
      "AWSEndpoint*", GCPEndpointAvailable, GCPServiceAttachmentAvailable, "AzurePrivate*", AzurePLSCreated, AzureInternalLoadBalancerAvailable,
    ]
  - {code: network, owner: cloud, reasons: [KASLoadBalancerNotReachable, ExternalDNSHostNotReachable, FloatingIPError, UnableToFindFloatingIPNetwork]}
  - {code: network, owner: user, immediate: true, message: 'InsufficientFreeAddressesInSubnet|SubnetIsFull'}
  - {code: network, owner: cloud, message: 'no such host'}
