"""What every run loads before its first task."""

import subprocess
import sys

from tests.support.checkout import ROOT


def test_the_stages_load_neither_requests_nor_a_cloud():
    code = "import sys, plugins.plugin_utils._stages.dispatch; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    heavy = {"requests", "boto3", "plugins.plugin_utils._cloud.aws.provider"}
    assert heavy.intersection(done.stdout.split()) == set()
