# This Environment makes a cluster of CPU and GPU nodes. What each host gets comes from the types in types/fleet.yaml.
# Give each GPU host the variable `gpudeck_type=gpu-node` in the inventory. Any other host gets the type cpu-node.
apiVersion: provision.gpudeck/v1alpha1
kind: Environment
metadata:
  name: fleet
spec:
  type: {name: cluster}
  customTemplates:
    - name: team
      format: manifest
      inline: |
        apiVersion: v1
        kind: Namespace
        metadata: {name: training}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: gpus, namespace: training}
        spec:
          hard: {requests.nvidia.com/gpu: "8"}
