# These are the types of ../fleet.yaml. The first is for the Environment, and the other two are for its hosts.
apiVersion: provision.gpudeck/v1alpha1
kind: EnvironmentType
metadata:
  name: cluster
spec:
  defaults:
    containerRuntime: {install: true}
    kubernetes: {install: true}
  defaultChildType: {name: cpu-node}
  limitAllowedChildren:
    types: [{name: cpu-node}, {name: gpu-node}]
---
apiVersion: provision.gpudeck/v1alpha1
kind: EnvironmentType
metadata:
  name: cpu-node
spec:
  additionalLabels: {pool: cpu}
---
apiVersion: provision.gpudeck/v1alpha1
kind: EnvironmentType
metadata:
  name: gpu-node
spec:
  defaults:
    nvidiaDriver: {install: true}
    nvidiaContainerToolkit: {install: true}
  additionalLabels: {pool: gpu}
  # A new node of this type takes no workloads until these templates have succeeded on it.
  initializers:
    - name: gpus-answer
      phase: post-kubernetes
      inline: nvidia-smi -L
