"""Recognising the machines of `create` in an EC2 inventory source."""

import pytest

from plugins.plugin_utils._cloud.registry import is_tagged_for


@pytest.mark.parametrize(
    ("variables", "is_ours"),
    [
        ({"ec2_tags": {"gpudeck:environment": "demo"}}, True),
        ({"tags": {"gpudeck:environment": "demo"}}, True),
        ({"ec2_tags": {"gpudeck:environment": "other"}}, False),
        ({"tags": ["demo"]}, False),
        ({}, False),
    ],
)
def test_a_machine_is_known_by_the_environments_tag(variables, is_ours):
    assert is_tagged_for("demo", variables.get) is is_ours
