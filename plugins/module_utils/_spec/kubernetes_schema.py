"""The fields of the Kubernetes types that a spec embeds. Written by `make generate`; do not edit.

A field is written `name:T`, or `name` if it is a string. A `!` follows if it is required, and a `=` if it is stored as
empty when it is left out. `{}T` is a mapping to T, `[]T` a list of T, and `[a,b]T` a list in which no two items share
`a` and `b`. A strategic merge patch matches such items by `a`, unless a `~` follows: then it replaces the list.
This is Python and not a data file because a module's payload holds only the code that it imports.
"""

from __future__ import annotations

FIELDS = {
    "AWSElasticBlockStoreVolumeSource": "fsType partition:int32 readOnly:boolean volumeID!",
    "Affinity": "nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAntiAffinity",
    "AppArmorProfile": "localhostProfile type!",
    "AzureDiskVolumeSource": "cachingMode diskName! diskURI! fsType kind readOnly:boolean",
    "AzureFileVolumeSource": "readOnly:boolean secretName! shareName!",
    "CSIVolumeSource": """driver! fsType nodePublishSecretRef:LocalObjectReference readOnly:boolean
        volumeAttributes:{}string""",
    "Capabilities": "add:[]string drop:[]string",
    "CephFSVolumeSource": "monitors:[]string! path readOnly:boolean secretFile secretRef:LocalObjectReference user",
    "CinderVolumeSource": "fsType readOnly:boolean secretRef:LocalObjectReference volumeID!",
    "ClusterTrustBundleProjection": "labelSelector:LabelSelector name optional:boolean path! signerName",
    "ConfigMapEnvSource": "name optional:boolean",
    "ConfigMapKeySelector": "key! name optional:boolean",
    "ConfigMapProjection": "items:[]KeyToPath name optional:boolean",
    "ConfigMapVolumeSource": "defaultMode:int32 items:[]KeyToPath name optional:boolean",
    "Container": """args:[]string command:[]string env:[name]EnvVar envFrom:[]EnvFromSource image imagePullPolicy
        lifecycle:Lifecycle livenessProbe:Probe name! ports:[containerPort,protocol]ContainerPort readinessProbe:Probe
        resizePolicy:[]ContainerResizePolicy resources:ResourceRequirements= restartPolicy
        restartPolicyRules:[]ContainerRestartRule securityContext:SecurityContext startupProbe:Probe stdin:boolean
        stdinOnce:boolean terminationMessagePath terminationMessagePolicy tty:boolean
        volumeDevices:[devicePath]VolumeDevice volumeMounts:[mountPath]VolumeMount workingDir""",
    "ContainerPort": "containerPort:int32! hostIP hostPort:int32 name protocol",
    "ContainerResizePolicy": "resourceName! restartPolicy!",
    "ContainerResourceMetricSource": "container! name! target:MetricTarget!",
    "ContainerRestartRule": "action! exitCodes:ContainerRestartRuleOnExitCodes",
    "ContainerRestartRuleOnExitCodes": "operator! values:[]int32",
    "CrossVersionObjectReference": "apiVersion kind! name!",
    "DeploymentStrategy": "rollingUpdate:RollingUpdateDeployment type",
    "DownwardAPIProjection": "items:[]DownwardAPIVolumeFile",
    "DownwardAPIVolumeFile": "fieldRef:ObjectFieldSelector mode:int32 path! resourceFieldRef:ResourceFieldSelector",
    "DownwardAPIVolumeSource": "defaultMode:int32 items:[]DownwardAPIVolumeFile",
    "EmptyDirVolumeSource": "medium sizeLimit:Quantity",
    "EnvFromSource": "configMapRef:ConfigMapEnvSource prefix secretRef:SecretEnvSource",
    "EnvVar": "name! value valueFrom:EnvVarSource",
    "EnvVarSource": """configMapKeyRef:ConfigMapKeySelector fieldRef:ObjectFieldSelector fileKeyRef:FileKeySelector
        resourceFieldRef:ResourceFieldSelector secretKeyRef:SecretKeySelector""",
    "EphemeralContainer": """args:[]string command:[]string env:[name]EnvVar envFrom:[]EnvFromSource image
        imagePullPolicy lifecycle:Lifecycle livenessProbe:Probe name! ports:[containerPort,protocol]ContainerPort
        readinessProbe:Probe resizePolicy:[]ContainerResizePolicy resources:ResourceRequirements= restartPolicy
        restartPolicyRules:[]ContainerRestartRule securityContext:SecurityContext startupProbe:Probe stdin:boolean
        stdinOnce:boolean targetContainerName terminationMessagePath terminationMessagePolicy tty:boolean
        volumeDevices:[devicePath]VolumeDevice volumeMounts:[mountPath]VolumeMount workingDir""",
    "EphemeralVolumeSource": "volumeClaimTemplate:PersistentVolumeClaimTemplate",
    "ExecAction": "command:[]string",
    "ExternalMetricSource": "metric:MetricIdentifier! target:MetricTarget!",
    "FCVolumeSource": "fsType lun:int32 readOnly:boolean targetWWNs:[]string wwids:[]string",
    "FileKeySelector": "key! optional:boolean path! volumeName!",
    "FlexVolumeSource": "driver! fsType options:{}string readOnly:boolean secretRef:LocalObjectReference",
    "FlockerVolumeSource": "datasetName datasetUUID",
    "GCEPersistentDiskVolumeSource": "fsType partition:int32 pdName! readOnly:boolean",
    "GRPCAction": "port:int32! service",
    "GitRepoVolumeSource": "directory repository! revision",
    "GlusterfsVolumeSource": "endpoints! path! readOnly:boolean",
    "HPAScalingPolicy": "periodSeconds:int32! type! value:int32!",
    "HPAScalingRules": "policies:[]HPAScalingPolicy selectPolicy stabilizationWindowSeconds:int32 tolerance:Quantity",
    "HTTPGetAction": "host httpHeaders:[]HTTPHeader path port:IntOrString! scheme",
    "HTTPHeader": "name! value!",
    "HorizontalPodAutoscalerBehavior": "scaleDown:HPAScalingRules scaleUp:HPAScalingRules",
    "HostAlias": "hostnames:[]string ip!",
    "HostPathVolumeSource": "path! type",
    "IPBlock": "cidr! except:[]string",
    "ISCSIVolumeSource": """chapAuthDiscovery:boolean chapAuthSession:boolean fsType initiatorName iqn! iscsiInterface
        lun:int32! portals:[]string readOnly:boolean secretRef:LocalObjectReference targetPortal!""",
    "ImageVolumeSource": "pullPolicy reference",
    "KeyToPath": "key! mode:int32 path!",
    "LabelSelector": "matchExpressions:[]LabelSelectorRequirement matchLabels:{}string",
    "LabelSelectorRequirement": "key! operator! values:[]string",
    "Lifecycle": "postStart:LifecycleHandler preStop:LifecycleHandler stopSignal",
    "LifecycleHandler": "exec:ExecAction httpGet:HTTPGetAction sleep:SleepAction tcpSocket:TCPSocketAction",
    "LocalObjectReference": "name",
    "ManagedFieldsEntry": "apiVersion fieldsType fieldsV1:any manager operation subresource time",
    "MetricIdentifier": "name! selector:LabelSelector",
    "MetricSpec": """containerResource:ContainerResourceMetricSource external:ExternalMetricSource
        object:ObjectMetricSource pods:PodsMetricSource resource:ResourceMetricSource type!""",
    "MetricTarget": "averageUtilization:int32 averageValue:Quantity type! value:Quantity",
    "NFSVolumeSource": "path! readOnly:boolean server!",
    "NetworkPolicyPeer": "ipBlock:IPBlock namespaceSelector:LabelSelector podSelector:LabelSelector",
    "NodeAffinity": """preferredDuringSchedulingIgnoredDuringExecution:[]PreferredSchedulingTerm
        requiredDuringSchedulingIgnoredDuringExecution:NodeSelector""",
    "NodeSelector": "nodeSelectorTerms:[]NodeSelectorTerm!",
    "NodeSelectorRequirement": "key! operator! values:[]string",
    "NodeSelectorTerm": "matchExpressions:[]NodeSelectorRequirement matchFields:[]NodeSelectorRequirement",
    "ObjectFieldSelector": "apiVersion fieldPath!",
    "ObjectMeta": """annotations:{}string creationTimestamp deletionGracePeriodSeconds:int64 deletionTimestamp
        finalizers:[]string generateName generation:int64 labels:{}string managedFields:[]ManagedFieldsEntry name
        namespace ownerReferences:[uid]OwnerReference resourceVersion selfLink uid""",
    "ObjectMetricSource": "describedObject:CrossVersionObjectReference! metric:MetricIdentifier! target:MetricTarget!",
    "OwnerReference": "apiVersion! blockOwnerDeletion:boolean controller:boolean kind! name! uid!",
    "PersistentVolumeClaimSpec": """accessModes:[]string dataSource:TypedLocalObjectReference
        dataSourceRef:TypedObjectReference resources:VolumeResourceRequirements= selector:LabelSelector storageClassName
        volumeAttributesClassName volumeMode volumeName""",
    "PersistentVolumeClaimTemplate": "metadata:ObjectMeta= spec:PersistentVolumeClaimSpec!",
    "PersistentVolumeClaimVolumeSource": "claimName! readOnly:boolean",
    "PhotonPersistentDiskVolumeSource": "fsType pdID!",
    "PodAffinity": """preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodAffinityTerm
        requiredDuringSchedulingIgnoredDuringExecution:[]PodAffinityTerm""",
    "PodAffinityTerm": """labelSelector:LabelSelector matchLabelKeys:[]string mismatchLabelKeys:[]string
        namespaceSelector:LabelSelector namespaces:[]string topologyKey!""",
    "PodAntiAffinity": """preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodAffinityTerm
        requiredDuringSchedulingIgnoredDuringExecution:[]PodAffinityTerm""",
    "PodCertificateProjection": """userAnnotations:{}string certificateChainPath credentialBundlePath keyPath keyType!
        maxExpirationSeconds:int32 signerName!""",
    "PodDNSConfig": "nameservers:[]string options:[]PodDNSConfigOption searches:[]string",
    "PodDNSConfigOption": "name value",
    "PodFailurePolicy": "rules:[]PodFailurePolicyRule!",
    "PodFailurePolicyOnExitCodesRequirement": "containerName operator! values:[]int32!",
    "PodFailurePolicyOnPodConditionsPattern": "status! type!",
    "PodFailurePolicyRule": """action! onExitCodes:PodFailurePolicyOnExitCodesRequirement
        onPodConditions:[]PodFailurePolicyOnPodConditionsPattern""",
    "PodOS": "name!",
    "PodReadinessGate": "conditionType!",
    "PodResourceClaim": "name! resourceClaimName resourceClaimTemplateName",
    "PodSchedulingGate": "name!",
    "PodSecurityContext": """appArmorProfile:AppArmorProfile fsGroup:int64 fsGroupChangePolicy runAsGroup:int64
        runAsNonRoot:boolean runAsUser:int64 seLinuxChangePolicy seLinuxOptions:SELinuxOptions
        seccompProfile:SeccompProfile supplementalGroups:[]int64 supplementalGroupsPolicy sysctls:[]Sysctl
        windowsOptions:WindowsSecurityContextOptions""",
    "PodSpec": """activeDeadlineSeconds:int64 affinity:Affinity automountServiceAccountToken:boolean
        containers:[name]Container! dnsConfig:PodDNSConfig dnsPolicy enableServiceLinks:boolean
        ephemeralContainers:[name]EphemeralContainer hostAliases:[ip]HostAlias hostIPC:boolean hostNetwork:boolean
        hostPID:boolean hostUsers:boolean hostname hostnameOverride imagePullSecrets:[name]LocalObjectReference
        initContainers:[name]Container nodeName nodeSelector:{}string os:PodOS overhead:{}Quantity preemptionPolicy
        priority:int32 priorityClassName readinessGates:[]PodReadinessGate resourceClaims:[name]PodResourceClaim
        resources:ResourceRequirements restartPolicy runtimeClassName schedulerName
        schedulingGates:[name]PodSchedulingGate securityContext:PodSecurityContext serviceAccount serviceAccountName
        setHostnameAsFQDN:boolean shareProcessNamespace:boolean subdomain terminationGracePeriodSeconds:int64
        tolerations:[]Toleration topologySpreadConstraints:[topologyKey,whenUnsatisfiable]TopologySpreadConstraint
        volumes:[name]Volume""",
    "PodTemplateSpec": "metadata:ObjectMeta= spec:PodSpec=",
    "PodsMetricSource": "metric:MetricIdentifier! target:MetricTarget!",
    "PortworxVolumeSource": "fsType readOnly:boolean volumeID!",
    "PreferredSchedulingTerm": "preference:NodeSelectorTerm! weight:int32!",
    "Probe": """exec:ExecAction failureThreshold:int32 grpc:GRPCAction httpGet:HTTPGetAction initialDelaySeconds:int32
        periodSeconds:int32 successThreshold:int32 tcpSocket:TCPSocketAction terminationGracePeriodSeconds:int64
        timeoutSeconds:int32""",
    "ProjectedVolumeSource": "defaultMode:int32 sources:[]VolumeProjection",
    "QuobyteVolumeSource": "group readOnly:boolean registry! tenant user volume!",
    "RBDVolumeSource": """fsType image! keyring monitors:[]string! pool readOnly:boolean secretRef:LocalObjectReference
        user""",
    "ResourceClaim": "name! request",
    "ResourceFieldSelector": "containerName divisor:Quantity resource!",
    "ResourceMetricSource": "name! target:MetricTarget!",
    "ResourceRequirements": "claims:[name]ResourceClaim~ limits:{}Quantity requests:{}Quantity",
    "RollingUpdateDeployment": "maxSurge:IntOrString maxUnavailable:IntOrString",
    "SELinuxOptions": "level role type user",
    "ScaleIOVolumeSource": """fsType gateway! protectionDomain readOnly:boolean secretRef:LocalObjectReference!
        sslEnabled:boolean storageMode storagePool system! volumeName""",
    "SeccompProfile": "localhostProfile type!",
    "SecretEnvSource": "name optional:boolean",
    "SecretKeySelector": "key! name optional:boolean",
    "SecretProjection": "items:[]KeyToPath name optional:boolean",
    "SecretVolumeSource": "defaultMode:int32 items:[]KeyToPath optional:boolean secretName",
    "SecurityContext": """allowPrivilegeEscalation:boolean appArmorProfile:AppArmorProfile capabilities:Capabilities
        privileged:boolean procMount readOnlyRootFilesystem:boolean runAsGroup:int64 runAsNonRoot:boolean
        runAsUser:int64 seLinuxOptions:SELinuxOptions seccompProfile:SeccompProfile
        windowsOptions:WindowsSecurityContextOptions""",
    "ServiceAccountTokenProjection": "audience expirationSeconds:int64 path!",
    "SleepAction": "seconds:int64!",
    "StorageOSVolumeSource": "fsType readOnly:boolean secretRef:LocalObjectReference volumeName volumeNamespace",
    "Sysctl": "name! value!",
    "TCPSocketAction": "host port:IntOrString!",
    "Toleration": "effect key operator tolerationSeconds:int64 value",
    "TopologySpreadConstraint": """labelSelector:LabelSelector matchLabelKeys:[]string maxSkew:int32! minDomains:int32
        nodeAffinityPolicy nodeTaintsPolicy topologyKey! whenUnsatisfiable!""",
    "TypedLocalObjectReference": "apiGroup kind! name!",
    "TypedObjectReference": "apiGroup kind! name! namespace",
    "Volume": """awsElasticBlockStore:AWSElasticBlockStoreVolumeSource azureDisk:AzureDiskVolumeSource
        azureFile:AzureFileVolumeSource cephfs:CephFSVolumeSource cinder:CinderVolumeSource
        configMap:ConfigMapVolumeSource csi:CSIVolumeSource downwardAPI:DownwardAPIVolumeSource
        emptyDir:EmptyDirVolumeSource ephemeral:EphemeralVolumeSource fc:FCVolumeSource flexVolume:FlexVolumeSource
        flocker:FlockerVolumeSource gcePersistentDisk:GCEPersistentDiskVolumeSource gitRepo:GitRepoVolumeSource
        glusterfs:GlusterfsVolumeSource hostPath:HostPathVolumeSource image:ImageVolumeSource iscsi:ISCSIVolumeSource
        name! nfs:NFSVolumeSource persistentVolumeClaim:PersistentVolumeClaimVolumeSource
        photonPersistentDisk:PhotonPersistentDiskVolumeSource portworxVolume:PortworxVolumeSource
        projected:ProjectedVolumeSource quobyte:QuobyteVolumeSource rbd:RBDVolumeSource scaleIO:ScaleIOVolumeSource
        secret:SecretVolumeSource storageos:StorageOSVolumeSource vsphereVolume:VsphereVirtualDiskVolumeSource""",
    "VolumeDevice": "devicePath! name!",
    "VolumeMount": "mountPath! mountPropagation name! readOnly:boolean recursiveReadOnly subPath subPathExpr",
    "VolumeProjection": """clusterTrustBundle:ClusterTrustBundleProjection configMap:ConfigMapProjection
        downwardAPI:DownwardAPIProjection podCertificate:PodCertificateProjection secret:SecretProjection
        serviceAccountToken:ServiceAccountTokenProjection""",
    "VolumeResourceRequirements": "limits:{}Quantity requests:{}Quantity",
    "VsphereVirtualDiskVolumeSource": "fsType storagePolicyID storagePolicyName volumePath!",
    "WeightedPodAffinityTerm": "podAffinityTerm:PodAffinityTerm! weight:int32!",
    "WindowsSecurityContextOptions": "gmsaCredentialSpec gmsaCredentialSpecName hostProcess:boolean runAsUserName",
}
