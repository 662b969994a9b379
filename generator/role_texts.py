"""What `ansible-doc` says of each role, apart from the fields, which come from the schema."""

from __future__ import annotations

from dataclasses import dataclass

from plugins.module_utils._contract.phases import Phase


@dataclass(frozen=True)
class RoleText:
    """The documentation of one role. Literal text stands between backquotes."""

    name: str
    summary: str
    description: list[str]
    phase: Phase | None  # whose templates run at the role's end
    about_spec: str  # what the user must know of `NAME_spec` before reading its fields
    example: str


_REBOOT_IS_OPTIONAL = "If the variable `gpudeck_reboot` is `never`, the role fails and asks you to reboot instead."
_NEEDS_INSTALL = "If you set this variable, include `install: true`, or nothing is installed."

ROLES = [
    RoleText(
        name="kernel",
        summary="Install a kernel and boot it",
        description=[
            "This role installs a Linux kernel with its headers, and makes it the default. If the host runs another "
            f"kernel, it is rebooted. {_REBOOT_IS_OPTIONAL}"
        ],
        phase=None,
        about_spec="Without `version`, the role does nothing.",
        example="""\
            - name: Install a kernel and boot it
              hosts: all
              gather_facts: false
              become: true
              roles:
                - role: gpudeck.provision.kernel
                  kernel_spec: {version: 6.8.0-45-generic}
            """,
    ),
    RoleText(
        name="driver",
        summary="Install and load the NVIDIA driver",
        description=[
            "This role installs and loads the NVIDIA driver, and skips a host that has no NVIDIA GPU. If nouveau or "
            f"another driver is loaded, the host is rebooted. {_REBOOT_IS_OPTIONAL}"
        ],
        phase=None,
        about_spec=_NEEDS_INSTALL,
        example="""\
            - name: Install and load the NVIDIA driver
              hosts: all
              gather_facts: false
              become: true
              roles:
                - role: gpudeck.provision.driver
                  driver_spec:
                    install: true
                    package: {branch: "580"}
            """,
    ),
    RoleText(
        name="runtime",
        summary="Install and configure the container runtime",
        description=["This role installs and configures containerd, Docker or CRI-O."],
        phase="post-runtime",
        about_spec=_NEEDS_INSTALL,
        example="""\
            - name: Install and configure the container runtime
              hosts: all
              gather_facts: false
              become: true
              roles:
                - role: gpudeck.provision.runtime
                  runtime_spec: {install: true, name: containerd}
                  runtime_templates:
                    - name: room-for-images
                      phase: post-runtime
                      inline: df -h /var/lib
            """,
    ),
    RoleText(
        name="toolkit",
        summary="Install the NVIDIA Container Toolkit and give the runtime its nvidia handler",
        description=[
            "This role installs the NVIDIA Container Toolkit, and configures the host's container runtime so that "
            "containers can use the GPUs. The host must have a runtime already, such as the role `runtime` installs."
        ],
        phase="post-toolkit",
        about_spec=_NEEDS_INSTALL,
        example="""\
            - name: Install the NVIDIA Container Toolkit
              hosts: all
              gather_facts: false
              become: true
              roles:
                - role: gpudeck.provision.toolkit
                  toolkit_spec: {install: true, enableCDI: true}
                  toolkit_templates:
                    - name: list-devices
                      phase: post-toolkit
                      inline: find /dev -maxdepth 1 -name 'nvidia*'
            """,
    ),
    RoleText(
        name="kubernetes",
        summary="Set up Kubernetes with kubeadm, kind or microk8s",
        description=[
            "This role makes a Kubernetes cluster of the hosts, or upgrades the one that it has made. A single host "
            "becomes a cluster by itself. Put several hosts in the inventory groups `control_plane` and `workers`.",
            "For kubeadm, the hosts must have a container runtime already, such as the role `runtime` installs.",
        ],
        phase="post-kubernetes",
        about_spec=f"{_NEEDS_INSTALL} The field `recordEnvironment` has no effect in a role.",
        example="""\
            - name: Set up Kubernetes
              hosts: all
              gather_facts: false
              become: true
              roles:
                - role: gpudeck.provision.kubernetes
                  kubernetes_spec:
                    install: true
                    release: {version: v1.33.1}
                  kubernetes_templates:
                    - name: introduce
                      phase: post-kubernetes
                      inline: echo "$(uname -n) is a $GPUDECK_NODE_ROLE."
            """,
    ),
]
ABOUT_EVERY_ROLE = [
    "The role is for a play of your own. To provision hosts from an Environment file, which describes all of their "
    "software at once, run the playbook `gpudeck.provision.site` instead.",
    "The role needs root on the hosts, and Ansible's default strategy, `linear`. It changes only what differs from its "
    "variables. In check mode it says what it would do, and changes nothing.",
    "To give it other blocks of an Environment's `spec`, such as `mirrors`, `proxy` or `cluster`, put them in the "
    "variable `gpudeck_overrides`. The collection's `docs/fields.md` describes those blocks.",
]


def about_spec(role: RoleText, block: str) -> list[str]:
    """The paragraphs that come before the fields of `NAME_spec`."""
    return [
        f"This variable takes the same fields as the block `spec.{block}` of an Environment file. {role.about_spec}",
        "The fields follow. A dot in a name stands for a nested mapping.",
    ]


def about_templates(role: RoleText) -> list[str]:
    """The paragraphs that come before the fields of `NAME_templates`."""
    what = "A template is a script, Kubernetes manifest or Helm chart of yours. It has nothing to do with Jinja."
    if not role.phase:
        return [
            f"{what} This role checks the templates in this list for mistakes, and warns that it runs none of them.",
            "To run a template before or after the role, use the module M(gpudeck.provision.custom_template).",
        ]
    return [
        f"{what} The role ends by running those in this list that have `phase: {role.phase}`, even if it installs "
        "nothing. Any other is left out with a warning, and so is one without `phase`.",
        "Ansible evaluates Jinja in this variable as in any other, so tag a script `!unsafe` if it has braces of its "
        "own. A role has no Environment file, so a relative path is looked for beside the playbook.",
        "Each entry has the following fields.",
    ]
