"""Jobs through real ansible-runner, in AWX's three steps: transmit, worker and process."""

import json
import shlex
import shutil
import signal
import subprocess
import threading

import ansible_runner
import yaml
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.support.checkout import ROOT, copy_checkout, tool
from tests.support.templates import wait_until

(JOB_TEMPLATE,) = yaml.safe_load((ROOT / "awx/job-template.yml").read_text())["job_templates"]
(CREDENTIAL_TYPE,) = yaml.safe_load((ROOT / "awx/credential-type.yml").read_text())["credential_types"]


class _Dumper(yaml.SafeDumper):
    """AWX tags every text of a survey, a credential or an earlier job's artifact."""


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def repository_as_project(folder):
    """Fill a folder as `Job` takes it, with a copy of the checkout as the project."""
    copy_checkout(folder / "project")
    return folder


def survey(**answers):
    """The job template's variables, with its defaults for the questions that are not answered."""
    defaults = {each["variable"]: each["default"] for each in JOB_TEMPLATE["related"]["survey_spec"]["spec"]}
    assert answers.keys() <= defaults.keys()
    return {**defaults, **answers}


def credential(**inputs):
    """The variables that the credential type injects."""
    assert inputs.keys() == {field["id"] for field in CREDENTIAL_TYPE["inputs"]["fields"]}
    injectors = CREDENTIAL_TYPE["injectors"]["extra_vars"]
    return {name: ImmutableSandboxedEnvironment().from_string(text).render(inputs) for name, text in injectors.items()}


def local_worker(env):
    """Starts a job's worker as a process of its own, with this environment."""

    def start(stream, folder):
        command = [tool("ansible-runner"), "worker", "--private-data-dir", folder]
        path = f"{tool('ansible-playbook').parent}:{env['PATH']}"
        return subprocess.Popen(command, stdin=stream, stdout=subprocess.PIPE, env={**env, "PATH": path})

    return start


class Job:
    """It starts at once. `folder` has `project/`, and may have `requirements_collections/`."""

    def __init__(self, scratch, folder, playbook, *, inventory, worker, variables, injected=None, verbosity=0):
        sent, remote, received = scratch / "sent", scratch / "runner", scratch / "received"
        shutil.copytree(folder, sent, symlinks=True)
        for name in ("env", "inventory"):
            (sent / name).mkdir()
        shutil.copy(inventory, sent / "inventory/hosts.json")
        (sent / "env/extravars").write_text(yaml.dump(variables, Dumper=_Dumper))
        (sent / "env/credential").write_text(yaml.dump(injected or {}, Dumper=_Dumper))
        arguments = ["-e", f"@{remote}/env/credential", f"--forks={JOB_TEMPLATE['forks']}"]
        with (scratch / "stream").open("wb") as stream:
            ansible_runner.run(
                streamer="transmit",
                _output=stream,
                private_data_dir=str(sent),
                playbook=playbook,
                cmdline=shlex.join(arguments),
                verbosity=verbosity,
                envvars={"ANSIBLE_COLLECTIONS_PATH": str(remote / "requirements_collections")},
            )
        with (scratch / "stream").open("rb") as stream:
            self._worker = worker(stream, remote)
        self.events, self.statuses = [], []
        received.mkdir()
        processing = {
            "streamer": "process",
            "_input": self._worker.stdout,
            "private_data_dir": str(received),
            "quiet": True,
            "event_handler": self.events.append,
            "status_handler": lambda status, runner_config: self.statuses.append(status),
        }
        self._processor = threading.Thread(target=ansible_runner.run, kwargs=processing)
        self._processor.start()

    @property
    def output(self):
        return "\n".join(line for event in list(self.events) for line in event.get("stdout", "").splitlines())

    @property
    def everything(self):
        """All that AWX would store."""
        return json.dumps([self.events, self.statuses])

    @property
    def recap(self):
        """It is empty where the job was cut off."""
        return next((event["event_data"] for event in self.events if event["event"] == "playbook_on_stats"), {})

    @property
    def artifacts(self):
        return self.recap.get("artifact_data", {})

    def wait_for(self, text):
        wait_until(lambda: text in self.output or not self._processor.is_alive())
        assert text in self.output, self.output

    def wait(self, seconds=300):
        """The job's last status."""
        self._processor.join(seconds)
        self._worker.wait(30)
        self._worker.stdout.close()
        print(self.output[-20000:])
        return self.statuses[-1]["status"]

    def cancel(self):
        self._worker.send_signal(signal.SIGINT)
        return self.wait()
