# What to merge into a plain Pod, and the patch that it gets under the mesh domain aether.internal. The test
# real_aether_gives_the_same_verdicts_and_patches holds Aether's own controller to the same.
- pod: {}
  patch:
    - {op: add, path: /metadata/labels, value: {aether.io/managed: "true"}}
    - {op: add, path: /spec/dnsConfig, value: {options: [{name: ndots, value: "2"}]}}
- pod: {metadata: {labels: {app: cart}}, spec: {dnsConfig: {searches: [example.org]}}}
  patch:
    - {op: add, path: /metadata/labels/aether.io~1managed, value: "true"}
    - {op: add, path: /spec/dnsConfig/options, value: [{name: ndots, value: "2"}]}
- pod: {metadata: {labels: {aether.io/managed: "true"}}, spec: {hostNetwork: true, dnsConfig: {options: [{name: edns0}]}}}
  patch:
    - {op: add, path: /spec/dnsConfig/options/1, value: {name: ndots, value: "2"}}
- pod: {spec: {dnsConfig: {options: [{name: ndots, value: "5"}]}}}
  patch:
    - {op: add, path: /metadata/labels, value: {aether.io/managed: "true"}}
- pod: {metadata: {labels: {aether.io/managed: "true"}}, spec: {dnsConfig: {options: [{name: ndots}]}}}
  patch: []
- {pod: {metadata: {labels: {aether.io/managed: "false"}}}, patch: []}
- {pod: {metadata: {labels: {aether.io/managed: "True"}}}, patch: []}
- {pod: {metadata: {labels: {aether.io/managed: ""}}}, patch: []}
