# Written by hack/generate.
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: privileged
  name: unbounded-system
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr
  namespace: unbounded-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: site-cidr
      app.kubernetes.io/name: site-cidr
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr
  namespace: unbounded-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
  name: unbounded-net-kube-proxy
  namespace: unbounded-system
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"sites.unbounded-cloud.io"},"spec":{"group":"unbounded-cloud.io","names":{"kind":"Site","plural":"sites","shortNames":["st"],"singular":"site"},"scope":"Cluster","versions":[{"additionalPrinterColumns":[{"jsonPath":".spec.nodeCidrs","name":"Node CIDRs","type":"string"},{"jsonPath":".spec.podCidrAssignments","name":"Pod CIDR Assignments","type":"string"},{"jsonPath":".spec.components.machina.enabled","name":"Machina","priority":1,"type":"boolean"},{"jsonPath":".spec.components.metalman.enabled","name":"Metalman","priority":1,"type":"boolean"},{"jsonPath":".spec.components.storage.enabled","name":"Storage","priority":1,"type":"boolean"},{"jsonPath":".spec.components.gantry.enabled","name":"Gantry","priority":1,"type":"boolean"},{"jsonPath":".spec.components.racer.enabled","name":"Racer","priority":1,"type":"boolean"},{"jsonPath":".status.nodeCount","name":"Nodes","type":"integer"},{"jsonPath":".status.sliceCount","name":"Slices","type":"integer"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1alpha3","schema":{"openAPIV3Schema":{"description":"A network that Nodes sit in, such as a cloud region or a data centre, and the pod CIDRs that they get.","properties":{"spec":{"description":"Which Nodes belong to the Site, and which pod CIDRs they get.","properties":{"components":{"description":"What the Unbounded operator deploys for the Site. This controller does not read it.","properties":{"gantry":{"default":{"enabled":true},"properties":{"enabled":{"description":"Whether the component is deployed.","type":"boolean"}},"type":"object"},"machina":{"properties":{"enabled":{"description":"Whether the component is deployed.","type":"boolean"}},"type":"object"},"metalman":{"properties":{"dhcpAutoInterface":{"type":"boolean"},"enabled":{"description":"Whether the component is deployed.","type":"boolean"},"replicas":{"format":"int32","minimum":0,"type":"integer"}},"type":"object"},"racer":{"properties":{"enabled":{"description":"Whether the component is deployed.","type":"boolean"}},"type":"object"},"storage":{"properties":{"enabled":{"description":"Whether the component is deployed.","type":"boolean"}},"type":"object"}},"type":"object","x-kubernetes-preserve-unknown-fields":true},"healthCheckSettings":{"description":"How agents probe the tunnels.","properties":{"detectMultiplier":{"description":"How many probes may be missed before the tunnel counts as down.","format":"int32","maximum":255,"minimum":1,"type":"integer"},"enabled":{"description":"Whether probes are sent.","type":"boolean"},"receiveInterval":{"description":"How often a probe is expected: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"transmitInterval":{"description":"How often a probe is sent: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"type":"object"},"localCidrs":{"description":"Ranges that agents reach directly, never through a gateway.","items":{"description":"A CIDR, such as 10.244.0.0/16 or fd00::/48.","pattern":"^(a CIDR such as 10.244.0.0/16 or fd00::/48){0}(((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])/(3[0-2]|[0-2]?[0-9])|[0-9a-fA-F]*:[0-9a-fA-F:.]+/(12[0-8]|1[01][0-9]|0?[0-9]?[0-9]))$","type":"string"},"type":"array"},"manageCniPlugin":{"description":"Whether agents set up the Pod network, and the default of `assignmentEnabled`. True if absent.","type":"boolean"},"nodeCidrs":{"description":"A Node belongs to the Site if one of its internal addresses is in one of these ranges.","items":{"description":"A CIDR, such as 10.244.0.0/16 or fd00::/48.","pattern":"^(a CIDR such as 10.244.0.0/16 or fd00::/48){0}(((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])/(3[0-2]|[0-2]?[0-9])|[0-9a-fA-F]*:[0-9a-fA-F:.]+/(12[0-8]|1[01][0-9]|0?[0-9]?[0-9]))$","type":"string"},"minItems":1,"type":"array","x-kubernetes-validations":[{"message":"list at most 1000 ranges","optionalOldSelf":true,"rule":"(self.size() <= 1000) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"nonMasqueradeCIDRs":{"description":"Destinations for which agents keep a Pod's source address.","items":{"description":"A CIDR, such as 10.244.0.0/16 or fd00::/48.","pattern":"^(a CIDR such as 10.244.0.0/16 or fd00::/48){0}(((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])/(3[0-2]|[0-2]?[0-9])|[0-9a-fA-F]*:[0-9a-fA-F:.]+/(12[0-8]|1[01][0-9]|0?[0-9]?[0-9]))$","type":"string"},"type":"array"},"podCidrAssignments":{"description":"Where members get their pod CIDRs. An edit affects only Nodes that have none yet.","items":{"description":"Ranges to cut pod CIDRs from, and the Nodes that get them.","properties":{"assignmentEnabled":{"description":"Whether blocks are handed out. If absent, the Site's `manageCniPlugin` decides.","type":"boolean"},"cidrBlocks":{"description":"The ranges, used in this order. A Node gets one block of each address family that is here.","items":{"description":"A CIDR, such as 10.244.0.0/16 or fd00::/48.","pattern":"^(a CIDR such as 10.244.0.0/16 or fd00::/48){0}(((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])/(3[0-2]|[0-2]?[0-9])|[0-9a-fA-F]*:[0-9a-fA-F:.]+/(12[0-8]|1[01][0-9]|0?[0-9]?[0-9]))$","type":"string"},"minItems":1,"type":"array"},"nodeBlockSizes":{"description":"The prefix length of each Node's block.","properties":{"ipv4":{"description":"24 if absent.","maximum":32,"minimum":1,"type":"integer"},"ipv6":{"description":"If absent, 16 more than the first IPv6 range, and at most 128.","maximum":128,"minimum":1,"type":"integer"}},"type":"object"},"nodeRegex":{"description":"Only Nodes in whose name one of these regular expressions finds a match. All Nodes if empty.","items":{"maxLength":1024,"type":"string"},"type":"array","x-kubernetes-list-type":"atomic"},"priority":{"description":"Among assignments that match a Node the lowest wins, then the first. 100 if absent.","format":"int32","type":"integer"}},"required":["cidrBlocks"],"type":"object"},"minItems":1,"type":"array"},"tunnelMTU":{"description":"The MTU of the tunnels, in bytes.","format":"int32","maximum":9000,"minimum":576,"type":"integer"},"tunnelProtocol":{"description":"How agents encapsulate traffic.","enum":["WireGuard","IPIP","GENEVE","VXLAN","None","Auto"],"type":"string"}},"required":["nodeCidrs","podCidrAssignments"],"type":"object"},"status":{"default":{"observedGeneration":-1},"description":"What was last seen of a Site.","properties":{"conditions":{"description":"Ready; Reconciling, Stalled or Paused while they are true; and those of the Unbounded operator.","items":{"description":"Condition contains details for one aspect of the current state of this API Resource.","properties":{"lastTransitionTime":{"description":"lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.","format":"date-time","type":"string"},"message":{"description":"message is a human readable message indicating details about the transition. This may be an empty string.","type":"string"},"observedGeneration":{"description":"observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.","format":"int64","type":"integer"},"reason":{"description":"reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.","type":"string"},"status":{"description":"status of the condition, one of True, False, Unknown.","type":"string"},"type":{"description":"type of condition in CamelCase or in foo.example.com/CamelCase.","type":"string"}},"required":["lastTransitionTime","message","reason","status","type"],"type":"object"},"type":"array","x-kubernetes-list-map-keys":["type"],"x-kubernetes-list-type":"map"},"nodeCount":{"description":"How many Nodes belong to the Site, gateways included.","format":"int64","type":"integer"},"observedGeneration":{"description":"The generation that this status speaks of.","format":"int64","type":"integer"},"overrides":{"description":"Written by the Unbounded operator.","type":"object","x-kubernetes-preserve-unknown-fields":true},"sliceCount":{"description":"How many slices list the Site's workers.","format":"int64","type":"integer"}},"type":"object"}},"title":"SiteWithSpec","type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"sitenodeslices.net.unbounded-cloud.io"},"spec":{"group":"net.unbounded-cloud.io","names":{"kind":"SiteNodeSlice","plural":"sitenodeslices","shortNames":["sns"],"singular":"sitenodeslice"},"scope":"Cluster","versions":[{"additionalPrinterColumns":[{"jsonPath":".siteName","name":"Site","type":"string"},{"jsonPath":".sliceIndex","name":"Index","type":"integer"},{"jsonPath":".nodeCount","name":"Nodes","priority":1,"type":"integer"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"}],"name":"v1alpha1","schema":{"openAPIV3Schema":{"description":"Up to 500 of a Site's workers, which agents read to find their peers. The controller writes it.","properties":{"nodeCount":{"description":"How many Nodes are listed here.","format":"int64","type":"integer"},"nodes":{"description":"The Nodes, by name.","items":{"description":"What an agent needs to reach a worker.","properties":{"internalIPs":{"description":"The Node's internal addresses.","items":{"type":"string"},"type":"array"},"name":{"description":"The Node's name.","type":"string"},"podCIDRs":{"description":"The Node's pod CIDRs.","items":{"type":"string"},"type":"array"},"wireGuardPublicKey":{"description":"The Node's WireGuard key, once its agent has published one.","type":"string"}},"required":["name"],"type":"object"},"type":"array"},"siteName":{"description":"The Site.","type":"string"},"sliceIndex":{"description":"The place of this slice among the Site's, from 0.","format":"int64","type":"integer"}},"required":["siteName","sliceIndex"],"title":"SiteNodeSlice","type":"object"}},"served":true,"storage":true}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"gatewaypools.net.unbounded-cloud.io"},"spec":{"group":"net.unbounded-cloud.io","names":{"kind":"GatewayPool","plural":"gatewaypools","shortNames":["gp"],"singular":"gatewaypool"},"scope":"Cluster","versions":[{"additionalPrinterColumns":[{"jsonPath":".spec.nodeSelector","name":"Selector","type":"string"},{"jsonPath":".status.nodeCount","name":"Nodes","type":"integer"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1alpha1","schema":{"openAPIV3Schema":{"description":"A set of Nodes that carry traffic between Sites.","properties":{"spec":{"description":"Which Nodes are gateways, and what else they route.","properties":{"healthCheckSettings":{"description":"How agents probe the tunnels.","properties":{"detectMultiplier":{"description":"How many probes may be missed before the tunnel counts as down.","format":"int32","maximum":255,"minimum":1,"type":"integer"},"enabled":{"description":"Whether probes are sent.","type":"boolean"},"receiveInterval":{"description":"How often a probe is expected: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"transmitInterval":{"description":"How often a probe is sent: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"type":"object"},"nodeSelector":{"additionalProperties":{"type":"string"},"description":"Labels that a member must have. A Node that has them is no longer listed as a worker.","minProperties":1,"type":"object"},"routedCidrs":{"description":"Ranges that are reached through the pool, besides those of its Sites.","items":{"description":"A CIDR, such as 10.244.0.0/16 or fd00::/48.","pattern":"^(a CIDR such as 10.244.0.0/16 or fd00::/48){0}(((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])/(3[0-2]|[0-2]?[0-9])|[0-9a-fA-F]*:[0-9a-fA-F:.]+/(12[0-8]|1[01][0-9]|0?[0-9]?[0-9]))$","type":"string"},"type":"array"},"tunnelMTU":{"description":"The MTU of the tunnels, in bytes.","format":"int32","maximum":9000,"minimum":576,"type":"integer"},"tunnelProtocol":{"description":"How agents encapsulate traffic.","enum":["WireGuard","IPIP","GENEVE","VXLAN","None","Auto"],"type":"string"},"type":{"description":"Unless this is Internal, a member needs a public address.","enum":["External","Internal",""],"type":"string"}},"required":["nodeSelector"],"type":"object"},"status":{"default":{"observedGeneration":-1},"description":"A pool's members, and the Sites that it reaches.","properties":{"conditions":{"description":"Ready; and Reconciling, Stalled or Paused while they are true.","items":{"properties":{"lastTransitionTime":{"format":"date-time","type":"string"},"message":{"type":"string"},"observedGeneration":{"format":"int64","type":"integer"},"reason":{"type":"string"},"status":{"enum":["True","False","Unknown"],"type":"string"},"type":{"type":"string"}},"required":["lastTransitionTime","message","reason","status","type"],"type":"object"},"type":"array"},"connectedSites":{"description":"The Sites that are assigned to the pool, and their direct peers.","items":{"type":"string"},"type":"array"},"nodeCount":{"description":"How many members there are.","format":"int64","type":"integer"},"nodes":{"description":"The members, by name.","items":{"description":"What an agent needs to reach a gateway.","properties":{"externalIPs":{"description":"The Node's public addresses.","items":{"type":"string"},"type":"array"},"gatewayWireguardPort":{"description":"The WireGuard port that stands for this gateway. No two gateways share one.","format":"int32","type":"integer"},"healthEndpoints":{"description":"The addresses to probe: the first host of each pod CIDR.","items":{"type":"string"},"type":"array"},"internalIPs":{"description":"The Node's internal addresses.","items":{"type":"string"},"type":"array"},"name":{"description":"The Node's name.","type":"string"},"podCIDRs":{"description":"The Node's pod CIDRs.","items":{"type":"string"},"type":"array"},"siteName":{"description":"The Node's Site.","type":"string"},"wireGuardPublicKey":{"description":"The Node's WireGuard key.","type":"string"}},"required":["name","wireGuardPublicKey"],"type":"object"},"type":"array"},"observedGeneration":{"description":"The generation that this status speaks of.","format":"int64","type":"integer"},"reachableSites":{"description":"The Sites connected to this pool, or to one that it reaches through pool peerings.","items":{"type":"string"},"type":"array"}},"type":"object"}},"required":["spec"],"title":"GatewayPool","type":"object","x-kubernetes-validations":[{"message":"choose a name of at most 63 characters, so that it fits in a Node's label","optionalOldSelf":true,"rule":"(self.metadata.name.size() <= 63) || oldSelf.hasValue() && ((has(self.metadata) && has(self.metadata.name) ? has(oldSelf.value().metadata) && has(oldSelf.value().metadata.name) && self.metadata.name == oldSelf.value().metadata.name : !(has(oldSelf.value().metadata) && has(oldSelf.value().metadata.name))))"}]}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"gatewaypoolnodes.net.unbounded-cloud.io"},"spec":{"group":"net.unbounded-cloud.io","names":{"kind":"GatewayPoolNode","plural":"gatewaypoolnodes","shortNames":["gpn"],"singular":"gatewaypoolnode"},"scope":"Cluster","versions":[{"additionalPrinterColumns":[{"jsonPath":".spec.gatewayPool","name":"Gateway Pool","type":"string"},{"jsonPath":".spec.nodeName","name":"Node","type":"string"},{"jsonPath":".spec.site","name":"Site","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"}],"name":"v1alpha1","schema":{"openAPIV3Schema":{"description":"One member of a gateway pool. The controller creates it, and the Node's agent advertises routes in it.","properties":{"spec":{"description":"A gateway and its pool.","properties":{"gatewayPool":{"description":"The pool.","type":"string"},"nodeName":{"description":"The Node.","type":"string"},"site":{"description":"The Node's Site. Empty if it has none.","type":"string"}},"required":["gatewayPool","nodeName"],"type":"object"},"status":{"description":"What a gateway's agent advertises.","properties":{"forwardingMTU":{"description":"The largest packet that the gateway forwards, in bytes.","format":"int32","maximum":65535,"minimum":1,"type":"integer"},"lastUpdated":{"description":"The agent's last heartbeat.","format":"date-time","type":"string"},"routes":{"additionalProperties":{"description":"A range that a gateway can reach.","properties":{"intermediateHops":{"description":"The objects on the way there.","items":{"description":"An object on a route.","properties":{"name":{"description":"Its name.","type":"string"},"type":{"description":"Its kind.","type":"string"}},"required":["name","type"],"type":"object"},"type":"array"},"paths":{"description":"Every known way there.","items":{"items":{"description":"An object on a route.","properties":{"name":{"description":"Its name.","type":"string"},"type":{"description":"Its kind.","type":"string"}},"required":["name","type"],"type":"object"},"type":"array"},"maxItems":100,"type":"array"},"source":{"description":"The object that the range belongs to.","properties":{"name":{"description":"Its name.","type":"string"},"type":{"description":"Its kind.","type":"string"}},"required":["name","type"],"type":"object"},"type":{"description":"What kind of range it is.","type":"string"}},"required":["type"],"type":"object"},"description":"The routes, by CIDR.","maxProperties":1000,"type":"object"}},"type":"object"}},"required":["spec"],"title":"GatewayPoolNode","type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"sitepeerings.net.unbounded-cloud.io"},"spec":{"group":"net.unbounded-cloud.io","names":{"kind":"SitePeering","plural":"sitepeerings","shortNames":["spr"],"singular":"sitepeering"},"scope":"Cluster","versions":[{"additionalPrinterColumns":[{"jsonPath":".status.peeredSiteCount","name":"Sites","type":"integer"},{"jsonPath":".status.totalNodeCount","name":"Nodes","type":"integer"},{"jsonPath":".spec.meshNodes","name":"Mesh Nodes","type":"boolean"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1alpha1","schema":{"openAPIV3Schema":{"description":"Sites whose Nodes reach each other without a gateway.","properties":{"spec":{"description":"The Sites that are peered.","properties":{"enabled":{"description":"Whether the peering counts. True if absent.","type":"boolean"},"healthCheckSettings":{"description":"How agents probe the tunnels.","properties":{"detectMultiplier":{"description":"How many probes may be missed before the tunnel counts as down.","format":"int32","maximum":255,"minimum":1,"type":"integer"},"enabled":{"description":"Whether probes are sent.","type":"boolean"},"receiveInterval":{"description":"How often a probe is expected: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"transmitInterval":{"description":"How often a probe is sent: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"type":"object"},"meshNodes":{"description":"Whether agents build tunnels between the Sites' Nodes. True if absent.","type":"boolean"},"sites":{"description":"The names of the Sites.","items":{"type":"string"},"minItems":2,"type":"array","x-kubernetes-validations":[{"message":"write a name in each entry","optionalOldSelf":true,"rule":"(self.all(name, name != '')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"tunnelMTU":{"description":"The MTU of the tunnels, in bytes.","format":"int32","maximum":9000,"minimum":576,"type":"integer"},"tunnelProtocol":{"description":"How agents encapsulate traffic.","enum":["WireGuard","IPIP","GENEVE","VXLAN","None","Auto"],"type":"string"}},"type":"object"},"status":{"default":{"observedGeneration":-1},"description":"The size of a peering. The counts are not updated while the peering is disabled.","properties":{"conditions":{"description":"Ready; and Reconciling, Stalled or Paused while they are true.","items":{"properties":{"lastTransitionTime":{"format":"date-time","type":"string"},"message":{"type":"string"},"observedGeneration":{"format":"int64","type":"integer"},"reason":{"type":"string"},"status":{"enum":["True","False","Unknown"],"type":"string"},"type":{"type":"string"}},"required":["lastTransitionTime","message","reason","status","type"],"type":"object"},"type":"array"},"observedGeneration":{"description":"The generation that this status speaks of.","format":"int64","type":"integer"},"peeredSiteCount":{"description":"How many of the listed Sites exist.","format":"int64","type":"integer"},"totalNodeCount":{"description":"How many Nodes those Sites have together.","format":"int64","type":"integer"}},"type":"object"}},"required":["spec"],"title":"SitePeering","type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"sitegatewaypoolassignments.net.unbounded-cloud.io"},"spec":{"group":"net.unbounded-cloud.io","names":{"kind":"SiteGatewayPoolAssignment","plural":"sitegatewaypoolassignments","shortNames":["sgpa"],"singular":"sitegatewaypoolassignment"},"scope":"Cluster","versions":[{"additionalPrinterColumns":[{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"}],"name":"v1alpha1","schema":{"openAPIV3Schema":{"description":"Connects each of some Sites to each of some gateway pools.","properties":{"spec":{"description":"The Sites, and the pools that serve them.","properties":{"enabled":{"description":"Whether the assignment counts. True if absent.","type":"boolean"},"gatewayPools":{"description":"The names of the pools.","items":{"type":"string"},"minItems":1,"type":"array","x-kubernetes-validations":[{"message":"write a name in each entry","optionalOldSelf":true,"rule":"(self.all(name, name != '')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"healthCheckSettings":{"description":"How agents probe the tunnels.","properties":{"detectMultiplier":{"description":"How many probes may be missed before the tunnel counts as down.","format":"int32","maximum":255,"minimum":1,"type":"integer"},"enabled":{"description":"Whether probes are sent.","type":"boolean"},"receiveInterval":{"description":"How often a probe is expected: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"transmitInterval":{"description":"How often a probe is sent: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"type":"object"},"sites":{"description":"The names of the Sites.","items":{"type":"string"},"minItems":1,"type":"array","x-kubernetes-validations":[{"message":"write a name in each entry","optionalOldSelf":true,"rule":"(self.all(name, name != '')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"tunnelMTU":{"description":"The MTU of the tunnels, in bytes.","format":"int32","maximum":9000,"minimum":576,"type":"integer"},"tunnelProtocol":{"description":"How agents encapsulate traffic.","enum":["WireGuard","IPIP","GENEVE","VXLAN","None","Auto"],"type":"string"}},"type":"object"}},"required":["spec"],"title":"SiteGatewayPoolAssignment","type":"object"}},"served":true,"storage":true}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"gatewaypoolpeerings.net.unbounded-cloud.io"},"spec":{"group":"net.unbounded-cloud.io","names":{"kind":"GatewayPoolPeering","plural":"gatewaypoolpeerings","shortNames":["gpp"],"singular":"gatewaypoolpeering"},"scope":"Cluster","versions":[{"additionalPrinterColumns":[{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"}],"name":"v1alpha1","schema":{"openAPIV3Schema":{"description":"Links every pair of some gateway pools, so that each reaches the Sites of the others.","properties":{"spec":{"description":"The pools that are peered.","properties":{"enabled":{"description":"Whether the peering counts. True if absent.","type":"boolean"},"gatewayPools":{"description":"The names of the pools.","items":{"type":"string"},"minItems":2,"type":"array","x-kubernetes-validations":[{"message":"write a name in each entry","optionalOldSelf":true,"rule":"(self.all(name, name != '')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"healthCheckSettings":{"description":"How agents probe the tunnels.","properties":{"detectMultiplier":{"description":"How many probes may be missed before the tunnel counts as down.","format":"int32","maximum":255,"minimum":1,"type":"integer"},"enabled":{"description":"Whether probes are sent.","type":"boolean"},"receiveInterval":{"description":"How often a probe is expected: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"transmitInterval":{"description":"How often a probe is sent: milliseconds, or a duration such as 1s.","x-kubernetes-int-or-string":true,"x-kubernetes-validations":[{"message":"write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s","optionalOldSelf":true,"rule":"(type(self) == int ? self >= 10 && self <= 4294967 : self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"type":"object"},"tunnelMTU":{"description":"The MTU of the tunnels, in bytes.","format":"int32","maximum":9000,"minimum":576,"type":"integer"},"tunnelProtocol":{"description":"How agents encapsulate traffic.","enum":["WireGuard","IPIP","GENEVE","VXLAN","None","Auto"],"type":"string"}},"type":"object"}},"required":["spec"],"title":"GatewayPoolPeering","type":"object"}},"served":true,"storage":true}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr-unbounded-system
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - kubernetes
  resources:
  - services
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - sextet-site-cidr
  - sextet-site-cidr-all
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - antrea-config
  - cilium-config
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - crd.projectcalico.org
  resourceNames:
  - default
  resources:
  - felixconfigurations
  verbs:
  - get
- apiGroups:
  - unbounded-cloud.io
  resources:
  - sites
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - unbounded-cloud.io
  resources:
  - sites/status
  verbs:
  - patch
- apiGroups:
  - net.unbounded-cloud.io
  resources:
  - sites
  verbs:
  - get
- apiGroups:
  - net.unbounded-cloud.io
  resources:
  - gatewaypools
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - net.unbounded-cloud.io
  resources:
  - sitepeerings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - net.unbounded-cloud.io
  resources:
  - sitegatewaypoolassignments
  - gatewaypoolpeerings
  verbs:
  - list
  - watch
- apiGroups:
  - net.unbounded-cloud.io
  resources:
  - gatewaypools/status
  - sitepeerings/status
  verbs:
  - patch
- apiGroups:
  - net.unbounded-cloud.io
  resources:
  - sitenodeslices
  - gatewaypoolnodes
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - unbounded-net-validating-webhook
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - unbounded-net-mutating-webhook
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - update
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1alpha1.status.net.unbounded-cloud.io
  resources:
  - apiservices
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resourceNames:
  - extension-apiserver-authentication
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - site-cidr-unbounded-system
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    sextet/controller: site-cidr
  name: site-cidr-unbounded-system-view
rules:
- apiGroups:
  - net.unbounded-cloud.io
  resources:
  - gatewaypoolnodes
  - gatewaypoolpeerings
  - gatewaypools
  - sitegatewaypoolassignments
  - sitenodeslices
  - sitepeerings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - unbounded-cloud.io
  resources:
  - sites
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr-unbounded-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: site-cidr-unbounded-system
subjects:
- kind: ServiceAccount
  name: site-cidr
  namespace: unbounded-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
  name: site-cidr-unbounded-system-kube-proxy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-proxier
subjects:
- kind: ServiceAccount
  name: unbounded-net-kube-proxy
  namespace: unbounded-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr
  namespace: unbounded-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - site-cidr-tls
  resources:
  - secrets
  verbs:
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - unbounded-net-controller
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - ""
  resourceNames:
  - unbounded-net-controller
  resources:
  - services
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - configmaps
  - endpoints
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - unbounded-net-serving-cert
  resources:
  - secrets
  verbs:
  - get
  - patch
- apiGroups:
  - ""
  resourceNames:
  - unbounded-net-serving-ca
  resources:
  - configmaps
  verbs:
  - get
  - patch
- apiGroups:
  - ""
  resourceNames:
  - unbounded-net-controller
  resources:
  - endpoints
  verbs:
  - get
  - update
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - create
- apiGroups:
  - discovery.k8s.io
  resourceNames:
  - unbounded-net-controller
  resources:
  - endpointslices
  verbs:
  - get
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr-unbounded-system-mirror-pods
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr
  namespace: unbounded-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: site-cidr
subjects:
- kind: ServiceAccount
  name: site-cidr
  namespace: unbounded-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr-unbounded-system-mirror-pods
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: site-cidr-unbounded-system-mirror-pods
subjects:
- kind: ServiceAccount
  name: site-cidr
  namespace: unbounded-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr
  namespace: unbounded-system
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  - name: stand-in
    port: 9983
    targetPort: stand-in
  selector:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr
  namespace: unbounded-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: site-cidr
      app.kubernetes.io/name: site-cidr
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      annotations: {}
      labels:
        app.kubernetes.io/instance: site-cidr
        app.kubernetes.io/name: site-cidr
        app.kubernetes.io/part-of: sextet
        app.kubernetes.io/version: "0.1.0"
        sextet/controller: site-cidr
    spec:
      affinity: {}
      containers:
      - args:
        - --admin-addr=:9981
        - --leader-elect=true
        - --leader-election-id=unbounded-net-controller
        - --leader-election-namespace=unbounded-system
        - --log-level=info
        - --log-format=json
        - --webhook-port=9982
        - --webhook-service=site-cidr
        - --webhook-config-name=site-cidr-unbounded-system
        - --health-port=9983
        - --service-cluster-ip-range=
        - --node-mtu=1280
        - --managed-kube-proxy=true
        - --managed-kube-proxy-image=
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_SERVICE_ACCOUNT
          valueFrom:
            fieldRef:
              fieldPath: spec.serviceAccountName
        image: localhost/sextet/site-cidr:0.1.0
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: admin
          timeoutSeconds: 5
        name: site-cidr
        ports:
        - containerPort: 9981
          name: admin
        - containerPort: 9982
          name: webhook
        - containerPort: 9983
          name: stand-in
        readinessProbe:
          httpGet:
            path: /readyz
            port: admin
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 120
          httpGet:
            path: /healthz
            port: admin
          periodSeconds: 1
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts: []
      enableServiceLinks: false
      hostNetwork: true
      imagePullSecrets: []
      nodeSelector: {}
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: site-cidr
      tolerations:
      - effect: NoSchedule
        key: node.kubernetes.io/not-ready
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/network-unavailable
        operator: Exists
      - effect: NoSchedule
        key: node.cloudprovider.kubernetes.io/uninitialized
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: site-cidr
            app.kubernetes.io/name: site-cidr
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: site-cidr
            app.kubernetes.io/name: site-cidr
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes: []
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/instance: site-cidr
    app.kubernetes.io/name: site-cidr
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: site-cidr
  name: site-cidr-unbounded-system
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: site-cidr
      namespace: unbounded-system
      path: /validate
  failurePolicy: Ignore
  matchConditions:
  - expression: >-
      oldObject == null || object.metadata.generation !=
      oldObject.metadata.generation || object.metadata.?labels != oldObject.metadata.?labels
    name: spec-or-labels-change
  name: site-cidr.net.unbounded-cloud.io
  rules:
  - apiGroups:
    - unbounded-cloud.io
    apiVersions:
    - v1alpha3
    operations:
    - CREATE
    - UPDATE
    resources:
    - sites
  - apiGroups:
    - net.unbounded-cloud.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - gatewaypools
    - gatewaypoolpeerings
    - sitegatewaypoolassignments
    - sitepeerings
  sideEffects: None
  timeoutSeconds: 5
