#!/bin/bash
# cluster.sh KIT CONTROL_PLANE_ADDRESS WORKER_ADDRESS WORKER_NAME: a cluster of two bare hosts.
set -euo pipefail
source "${BASH_SOURCE%/*}/remote.sh"
kit=$1 control_plane=$2 worker=$3 worker_name=$4

lap() {
  echo "lap: $1 $SECONDS"
  SECONDS=0
}
kubectl() { remote "$control_plane" kubectl "$@"; }

jobs=()
for address in "$control_plane" "$worker"; do
  tar -cC "$kit" . | remote "$address" 'mkdir kit && cd kit && tar -x && sudo bash prepare.sh' &
  jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job"; done
lap "Prepare the hosts"

remote "$control_plane" 'sudo kubeadm init --config kit/kubeadm.yaml --skip-token-print &&
  mkdir .kube && sudo install -m 600 -o "$USER" /etc/kubernetes/admin.conf .kube/config'
lap "Form the cluster"

kubectl apply -f kit/bridge-access.yaml -f kit/runtime-class.yaml
join=$(remote "$control_plane" kubeadm token create --ttl 30m --print-join-command)
remote "$worker" "sudo $join"
kubectl delete secrets --namespace kube-system --field-selector type=bootstrap.kubernetes.io/token
lap "Join the worker"

kubectl label nodes --all nvidia.com/holodeck.managed=true nvidia.com/holodeck.role=control-plane
kubectl label node "$worker_name" --overwrite nvidia.com/holodeck.role=worker node-role.kubernetes.io/worker=
# CoreDNS would lose 30 s if it got a network before kube-proxy has its rules.
await_kube_proxy='until timeout 0.3 bash -c ": < /dev/tcp/10.96.0.1/443" 2>/dev/null; do sleep 0.05; done'
for address in "$control_plane" "$worker"; do
  remote "$address" "$await_kube_proxy && sudo systemctl enable --now gpudeck-bridge"
done
kubectl wait --for=create serviceaccount/default --timeout=120s
kubectl wait --for=condition=Ready nodes --all --timeout=300s
lap "Label the nodes, start their network, and wait until they are Ready"

ask='until timeout 1 nslookup kubernetes.default.svc.cluster.local; do sleep 0.2; done'
for node in $(kubectl get nodes -o name); do
  kubectl run "dns-${node#*/}" --image=busybox:lab --restart=Never \
    --overrides="'{\"spec\": {\"nodeName\": \"${node#*/}\"}}'" -- sh -c "'$ask'"
done
kubectl wait --for="'jsonpath={.status.phase}=Succeeded'" pods --all --timeout=300s
lap "A pod on each node reaches CoreDNS"
