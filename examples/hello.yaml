# `make run` runs this Environment. Its five templates, one for each phase, find out whether this machine could be a
# GPU node. They only read, so nothing is installed and root is not needed.
apiVersion: provision.gpudeck/v1alpha1
kind: Environment
metadata:
  name: hello
spec:
  customTemplates:
    # Later runs skip this template and reuse its outputs, until its `check` finds that the machine has rebooted.
    # The functions `judge` and `found` come from findings.sh, which `files` sends along.
    - name: machine
      phase: pre-install
      files: [hello/findings.sh]
      inline: |
        . "$GPUDECK_FILES/findings.sh"
        echo "BOOT=$(cat /proc/sys/kernel/random/boot_id)" >> "$GPUDECK_OUTPUT"
        cpus=$(getconf _NPROCESSORS_ONLN)
        memory=$(awk '/^MemTotal:/ { print int($2 / 1024) }' /proc/meminfo)
        judge ARCH "$(uname -m)" "amd64 or arm64" is_one_of "$(uname -m)" x86_64 aarch64
        judge CPUS "$cpus" "2 CPUs" test "$cpus" -ge 2
        judge MEMORY "$memory MiB" "1700 MiB of memory" test "$memory" -ge 1700
      check: test "$GPUDECK_OUT_BOOT" = "$(cat /proc/sys/kernel/random/boot_id)"
      publish: [ARCH, CPUS, MEMORY]

    # `run: always` makes a template run every time, even if it has succeeded before.
    - name: containers
      phase: post-runtime
      run: always
      files: [hello/findings.sh]
      inline: |
        . "$GPUDECK_FILES/findings.sh"
        if [ -e /sys/fs/cgroup/cgroup.controllers ]; then cgroups=v2; else cgroups=v1; fi
        free=$(df -Pk /var/lib | awk 'NR == 2 { print int($4 / 1048576) }')
        judge INIT "$(cat /proc/1/comm 2>/dev/null || echo unknown)" systemd test -d /run/systemd/system
        judge CGROUPS "$cgroups" "cgroup v2" test "$cgroups" = v2
        judge DISK "$free GiB free" "20 GiB for images" test "$free" -ge 20
      publish: [INIT, CGROUPS, DISK]

    - name: gpus
      phase: post-toolkit
      run: always
      files: [hello/findings.sh]
      inline: |
        . "$GPUDECK_FILES/findings.sh"
        gpus=0
        for device in /sys/bus/pci/devices/*; do  # NVIDIA's, of the class "display controller"
          case $(cat "$device/vendor" "$device/class" 2>/dev/null | xargs) in "0x10de 0x03"*) gpus=$((gpus + 1)) ;; esac
        done
        judge GPUS "$gpus" "an NVIDIA GPU" test "$gpus" -gt 0
        found DRIVER "$(cat /sys/module/nvidia/version 2>/dev/null || echo none loaded)"
      publish: [GPUS, DRIVER]

    - name: ports
      phase: post-kubernetes
      run: always
      files: [hello/findings.sh]
      args: ["6443", "2379", "2380", "10250"]  # the API server, etcd and the kubelet
      inline: |
        . "$GPUDECK_FILES/findings.sh"
        taken=$(for port in "$@"; do if is_listening "$port"; then echo "$port"; fi; done | xargs)
        judge PORTS_TAKEN "${taken:-none}" "the ports $* to be free" test -z "$taken"
      publish: [PORTS_TAKEN]

    # A template without a `phase` runs at post-install, the last one. It gets the earlier outputs as GPUDECK_OUT_KEY.
    - name: verdict
      run: always
      inline: |
        lacks=$(env | sed -n 's/^GPUDECK_OUT_LACKS_[A-Z_]*=//p' | sort | paste -sd ';' | sed 's/;/; /g')
        if [ -z "$lacks" ]; then verdict="is fit to be a GPU node"; else verdict="is not fit to be a GPU node. It needs: $lacks"; fi
        echo "$GPUDECK_HOST $verdict."
        echo "VERDICT=$verdict" >> "$GPUDECK_OUTPUT"
      publish: [VERDICT]
