# This Environment makes a Kubernetes node with containerd and the NVIDIA Container Toolkit. It installs no GPU driver.
# It has a template for each of the five phases, which prints something that the host has by then.
apiVersion: provision.gpudeck/v1alpha1
kind: Environment
metadata:
  name: node
spec:
  containerRuntime:
    install: true
  nvidiaContainerToolkit:
    install: true
  kubernetes:
    install: true
  customTemplates:
    - name: system
      phase: pre-install
      inline: grep PRETTY_NAME /etc/os-release
    - name: runtime
      phase: post-runtime
      inline: containerd --version
    - name: toolkit
      phase: post-toolkit
      inline: containerd config dump | grep default_runtime_name
    - name: nodes
      phase: post-kubernetes
      oncePerCluster: true
      inline: kubectl get nodes
    - name: done
      inline: echo "$(hostname) is a $GPUDECK_NODE_ROLE."
