"""What the summary says of a run that has ended early, that has reset some hosts, or whose module did not start."""

import pytest

from plugins.plugin_utils._ansible.remote import why_no_answer
from plugins.plugin_utils._report.readiness import Fault, host_condition
from plugins.plugin_utils._report.summary import summary
from tests.support.verified_fleet import report_of, silent_host

NO_JSON = "Module result deserialization failed: No start of json char found"
CAUSE = "python3: error while loading shared libraries: libz.so.1"


def host_with(reason, message):
    return {"components": {}, "templates": [], "conditions": [host_condition(Fault(reason, message))]}


def test_a_run_that_has_only_ended_early_says_that_nothing_failed():
    hosts = {"a": host_with("Pending", "The run ends after driver.")}
    assert summary(report_of(hosts))[0] == "fleet: not ready (nothing failed; the rest is left to a later run)"
    assert summary(report_of(hosts | {"b": silent_host()}))[0] == "fleet: not ready"
    assert summary(report_of(hosts, ["Refused."]))[0] == "fleet: not ready"


def test_a_reset_of_some_hosts_does_not_read_as_that_of_the_cluster():
    reset = report_of(
        {"a": {"components": {}, "templates": [], "conditions": [host_condition(None, after_reset=True)]}}
    )
    assert summary(reset)[0] == "fleet: reset"
    assert summary(reset, is_limited=True)[0] == "fleet: reset within --limit"


@pytest.mark.parametrize(("stdout", "stderr"), [("", CAUSE), (f"{CAUSE}\r\n", "Shared connection to a closed.\r\n")])
def test_the_first_line_says_why_python_did_not_start(stdout, stderr):
    result = {"rc": 127, "msg": NO_JSON, "module_stdout": stdout, "module_stderr": stderr}
    assert why_no_answer(result).startswith(f"Python could not start on the host ({CAUSE}).")
    assert why_no_answer(result | {"rc": 1}).startswith(f"The module ended without an answer: {CAUSE}\n{NO_JSON}")
