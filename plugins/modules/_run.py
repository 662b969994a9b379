#!/usr/bin/python
"""Private: the documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = """
module: _run
short_description: Perform one stage of a run
description:
  - This module is private to the collection's playbooks and roles, and may change in any release.
author:
  - The gpudeck maintainers
options:
  stage:
    description: This names the stage to perform.
    type: str
    default: apply
  step:
    description: For the stage C(apply), this names the planned step to carry out.
    type: str
  index:
    description: For a stage that a run repeats, such as C(run-round), this says which repetition is meant.
    type: int
  role:
    description: For the stage C(load), this names the role, if one runs in a user's play.
    type: str
  playbook:
    description: For the stage C(load), this names the playbook that is running.
    type: str
  deadline:
    description: The stage C(await-ssh) waits until this time, in seconds since the epoch.
    type: float
"""
