#!/usr/bin/python
"""Documentation only: the action plugin of the same name does the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: custom_template
short_description: Run scripts on a host, with live output, timeouts and a record of what has run
version_added: 0.1.0
description:
  - This module runs your own scripts on a host. It shows their output while they run, ends them when their time is up,
    and remembers which of them have succeeded.
  - A script with its settings is called a template, which has nothing to do with Jinja. A template may also be a
    Kubernetes manifest or a Helm chart. Give the fields of one template as options, or a list of them as O(templates).
  - The host keeps a record of each template under its name, which all tasks and runs share. A template that has
    succeeded is skipped until something about it changes. O(run) has the details.
  - The controller reads all of the task's scripts, verifies their checksums and checks their syntax before the first
    one runs.
  - A script keeps running if the connection is lost or the run is cancelled. The same run, or the next one, then waits
    for it and does not start a second copy.
  - With O(cmd), the module takes the place of C(ansible.builtin.script).
author:
  - The gpudeck maintainers
attributes:
  action:
    description: The module has an action plugin, so part of its work is done on the controller.
    support: full
  async:
    description: This says whether the module can be used with the keyword C(async).
    support: none
  check_mode:
    description:
      - In check mode, the module says what would run and why. A script with O(supports_dry_run) does run, with
        C(GPUDECK_DRY_RUN=true), and so does a template's O(check). A manifest or a chart is tried against the API
        server without being applied.
    support: full
  diff_mode:
    description: This says whether the module shows what has changed when it runs with C(--diff).
    support: none
  platform:
    description: These are the systems that the module can run scripts on.
    support: N/A
    platforms: linux
options:
  name:
    description:
      - This name identifies the template in the host's record of what has run. It can be any text.
      - It is required unless you give O(templates) or O(cmd). In a loop, make it differ for each item.
    type: str
  phase:
    description:
      - A phase is one of the five points at which the playbook C(gpudeck.provision.site) runs templates. The default is
        V(post-install). In a task of your own, it orders the list O(templates), and from V(post-kubernetes) on a script
        on a control plane gets C(KUBECONFIG).
      - If you give it beside O(templates), only the templates of this phase run.
    type: str
    choices: [pre-install, post-runtime, post-toolkit, post-kubernetes, post-install]
  inline:
    description:
      - This is the text of the script or manifest. A template needs exactly one of O(inline), O(file), O(url) and
        O(helm).
      - A script without a shebang runs in bash. In bash and sh, the first command that fails ends the script.
      - Ansible evaluates Jinja in this option as in any other, so tag the text C(!unsafe) if it has braces of its own.
    type: str
  file:
    description:
      - This is the path of the script or manifest on the controller. It is looked for in C(files/), and beside the role
        or playbook. Jinja in the file is not evaluated.
      - For a manifest, it may name a folder.
    type: path
  helm:
    description:
      - The template installs or upgrades this Helm release, once for the whole cluster. The host needs kubectl and a
        kubeconfig. It does not need Helm, which is sent along.
      - The keys are C(chart), C(repo), C(version), C(namespace), C(release), C(values), C(values_files) and
        C(secret_values). The collection's C(docs/helm.md) explains them.
    type: dict
  files:
    description:
      - These files and folders on the controller are sent along with the script, which finds them in the folder
        C($GPUDECK_FILES). They are looked for as O(file) is.
      - A template may have 10,000 files and folders, with 2 GiB together.
    type: list
    elements: path
  args:
    description: These are the script's arguments. Each arrives unchanged as one argument, since no shell reads it.
    type: list
    elements: str
  working_directory:
    description: The script starts in this folder on the host. The default is the home of the script's user.
    type: str
    aliases: [workingDirectory]
  host_env:
    description:
      - This gives each host its own values. Each key is an environment variable for the script, and each value names
        the inventory variable that fills it.
      - The values are not masked in the output, so use O(secret_env) for secrets.
    type: dict
    aliases: [hostEnv]
  check:
    description:
      - This is a short script that tests whether the template's work is still in place, and exits with 0 if it is.
      - It runs whenever the template would be skipped. If it fails then, the template runs again, unless O(run=once).
        It also runs after the template, which has failed if the check fails.
      - It must change nothing, because it runs in check mode too.
    type: str
  collect:
    description:
      - After the template has run, these paths or globs on the host are copied to the controller. They go into the
        folder that the variable C(gpudeck_artifacts) names, by default C(artifacts).
      - Secrets in the files are not masked.
    type: list
    elements: str
  drain:
    description:
      - If this is true and the host is a Kubernetes node, it is drained before the script runs, and returns to service
        when the script has succeeded. After a failure, the node stays cordoned.
    type: bool
  cmd:
    description:
      - This is the path of a script on the controller, followed by its arguments, as for C(ansible.builtin.script). The
        host's shell reads the arguments.
      - Such a script goes on after a command in it has failed. It runs every time and has no time limit, unless you
        give O(run) or O(timeout).
      - From ansible-core 2.19 you may also write the command in free form, if none of its words has a C(=).
    type: str
  chdir:
    description:
      - This is the name that C(ansible.builtin.script) has for O(working_directory). It must be an absolute path.
    type: str
  creates:
    description: If this path exists on the host, the task is skipped.
    type: str
  removes:
    description: If this path does not exist on the host, the task is skipped.
    type: str
  executable:
    description: This program runs the script of O(cmd). It may be followed by options.
    type: str
  url:
    description: The controller downloads the script or manifest from this C(https://) URL, once in each run.
    type: str
  checksum:
    description:
      - The script, manifest or chart archive must have this checksum, written as C(sha256:) and 64 hex digits. It is
        taken over the bytes as they are stored or served.
    type: str
  authorization_secret:
    description:
      - This names a secret in the variable C(gpudeck_secrets). Its value is sent as the C(Authorization) header when
        O(url) or a chart is downloaded.
    type: str
    aliases: [authorizationSecret]
  timeout:
    description:
      - One attempt may take this many seconds. Then all of its processes get the signal TERM, and five seconds later
        KILL. V(0) stands for the default.
    type: int
    default: 600
  continue_on_error:
    description: If this is true, a failure or timeout is reported, but does not fail the task or stop later templates.
    type: bool
    default: false
    aliases: [continueOnError]
  env:
    description: The script gets these environment variables.
    type: dict
  secret_env:
    description:
      - This gives the script secrets. Each key is an environment variable, and each value names a secret in the
        variable C(gpudeck_secrets). The secrets are masked in all output and logs.
    type: dict
    aliases: [secretEnv]
  run:
    description:
      - This says when a template that has succeeded runs again. A template that has failed always does.
      - With V(onChange), it runs again when one of its inputs has changed. The inputs are its script, files, arguments,
        working directory, variables, secrets and user, the outputs of earlier templates, and the software that this
        collection has installed before its phase.
      - With V(always), it runs every time. With V(once), it does not run again.
    type: str
    choices: [onChange, always, once]
    default: onChange
  retries:
    description: After a failure or timeout, the template is tried again up to this many times.
    type: int
    default: 0
  retry_delay:
    description: This many seconds pass between one attempt and the next.
    type: int
    default: 0
    aliases: [retryDelay]
  run_as:
    description: The script runs as this user, for which the task must run as root. The default is the task's own user.
    type: str
    aliases: [runAs]
  nodes:
    description: This limits the hosts on which the template runs. A host must meet all the conditions that are given.
    type: dict
    suboptions:
      role:
        description:
          - The host must have this role. It is a worker if it is in the inventory group C(workers) and not in
            C(control_plane), and otherwise a control plane.
        type: str
        choices: [control-plane, worker]
      gpu:
        description: If this is true, the host must have an NVIDIA GPU. If it is false, the host must have none.
        type: bool
      groups:
        description: The host must be in at least one of these inventory groups.
        type: list
        elements: str
  once_per_cluster:
    description:
      - If this is true, the template runs only on the play's first matching host, and control planes come first. The
        other hosts wait for it, and get its result and outputs.
      - It cannot be used with the strategy C(free).
    type: bool
    default: false
    aliases: [oncePerCluster]
  publish:
    description:
      - A script sets outputs by appending C(KEY=value) lines to the file C($GPUDECK_OUTPUT). Later templates get each
        as the variable C(GPUDECK_OUT_KEY). Only the keys listed here also appear in RV(templates[].outputs).
    type: list
    elements: str
  check_syntax:
    description: If this is true, the controller checks the syntax of a shell script before any script runs.
    type: bool
    default: true
    aliases: [checkSyntax]
  supports_dry_run:
    description:
      - If this is true, the script also runs in a dry run, which is check mode or a run with the variable
        C(gpudeck_dry_run). It then gets C(GPUDECK_DRY_RUN=true), and must change nothing.
    type: bool
    default: false
    aliases: [supportsDryRun]
  format:
    description:
      - With V(manifest), the text holds Kubernetes objects. C(kubectl) applies them server-side on one control plane.
        O(phase) must then be V(post-kubernetes) or V(post-install).
    type: str
    choices: [script, manifest]
    default: script
  templates:
    description:
      - This is a list of templates, each with the fields that a single template has as options. They run in the order
        of their phases, and within a phase in the order of the list.
      - Only O(phase) and O(state_dir) may be given beside it.
      - A list is much faster than a loop, because all of it is sent to the host in one module call.
    type: list
    elements: dict
  state_dir:
    description:
      - The host keeps the templates' records and logs in this folder.
      - The default is the variable C(gpudeck_state_dir). Without that, it is C(/var/lib/gpudeck) for root, and
        C(~/.local/state/gpudeck) for other users.
    type: path
notes:
  - A script asks for a reboot by exiting with status 194, and runs again after the reboot. This does not hold for a
    script of O(cmd). The controller itself is never rebooted.
  - The module reads the variables C(gpudeck_secrets), C(gpudeck_rerun), C(gpudeck_reboot), C(gpudeck_dry_run),
    C(gpudeck_strict), C(gpudeck_artifacts) and C(gpudeck_ca_bundle). The collection's C(docs/running.md) explains them,
    and C(docs/templates.md) says what a script can rely on.
  - With C(gpudeck_dry_run=strict), the task fails if a template that would run could not be tried.
    RV(templates[].trial) is V(untried) for such a template.
"""

EXAMPLES = r"""
- name: Run a script once, and again only when it changes
  gpudeck.provision.custom_template:
    name: scratch
    inline: mkdir -p scratch

- name: Use a secret from gpudeck_secrets, and publish an output
  gpudeck.provision.custom_template:
    name: node-id
    inline: echo "NODE_ID=$(echo "$SALT $(uname -n)" | sha256sum | cut -c 1-12)" >> "$GPUDECK_OUTPUT"
    secret_env:
      SALT: node_salt
    publish: [NODE_ID]
  register: identity

- name: Show the output
  ansible.builtin.debug:
    msg: This node is {{ identity.templates[0].outputs.NODE_ID }}.

- name: Run several scripts with one module call
  gpudeck.provision.custom_template:
    templates:
      - name: format-for-docker
        inline: !unsafe echo '{{.Names}}' > scratch/format
      - name: burn-in
        file: burn-in.py
        timeout: 3600
        retries: 2

- name: Take the place of ansible.builtin.script
  gpudeck.provision.custom_template:
    cmd: unpack.sh --fast
    creates: unpacked
  register: unpacking
  changed_when: "'nothing to do' not in unpacking.stdout"

- name: Run a script in check mode, where it only shows what it would remove
  gpudeck.provision.custom_template:
    name: clean
    inline: |
      if [ "$GPUDECK_DRY_RUN" = true ]; then ls scratch; else rm -r scratch; fi
    supports_dry_run: true
  check_mode: true
"""

RETURN = r"""
rc:
  description:
    - This is the script's exit status. It is 0 if the template was skipped, 124 after a timeout, and 126 if the script
      could not start.
  type: int
  returned: for a single template
stdout:
  description:
    - This is the standard output of the last attempt, with secrets masked. If it is longer than 1 MiB, the middle is
      left out.
  type: str
  returned: for a single template, with O(cmd) or C(register)
stderr:
  description: This is the standard error of the last attempt, masked and shortened as RV(stdout) is.
  type: str
  returned: with RV(stdout)
stdout_lines:
  description: These are the lines of RV(stdout).
  type: list
  elements: str
  returned: with RV(stdout)
stderr_lines:
  description: These are the lines of RV(stderr).
  type: list
  elements: str
  returned: with RV(stdout)
templates:
  description: This list has one entry for each template, in the order in which they ran.
  type: list
  elements: dict
  returned: always
  contains:
    name:
      description: This is the template's name.
      type: str
    phase:
      description: This is the template's phase.
      type: str
    status:
      description:
        - This says what became of the template. It is V(succeeded), V(failed), V(timedOut) or V(skipped). It is
          V(wouldRun) in a dry run, and V(notRun) if the task ended before the template's turn.
      type: str
    reason:
      description:
        - This says why the template ran or did not, such as V(new), V(changed) or V(unchanged). The collection's
          C(docs/templates.md) lists all the reasons.
      type: str
    trial:
      description:
        - This is the result of the template's dry run. It is V(passed) or V(failed) for a manifest, a chart, or a
          script with O(supports_dry_run). It is V(untried) if the template could not be tried.
      type: str
      returned: in a dry run, for a template that would run
    rc:
      description: This is the exit status of the last attempt, or null if there was none.
      type: int
    attempts:
      description: The script was started this many times.
      type: int
    seconds:
      description: The attempts took this many seconds together.
      type: float
    startedAt:
      description: This is the time in UTC at which the first attempt started, or null if there was none.
      type: str
      sample: "2026-01-02T03:04:05Z"
    outputs:
      description: These are the outputs that O(publish) names. A skipped template has those of its last success.
      type: dict
    checkFailure:
      description: This says why O(check) has failed.
      type: str
      returned: if the check has failed, and the template has not run since
    artifacts:
      description: This folder on the controller has the files that were copied from the host.
      type: str
      returned: if files were brought back
    drains:
      description: This is true if the node was drained for the template or, in a dry run, would be.
      type: bool
      returned: for a template with O(drain) that drains its node
    log:
      description: This is the path of the template's log on the host, or null if there is none.
      type: str
"""
