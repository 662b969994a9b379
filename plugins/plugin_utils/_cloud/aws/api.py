"""Calls to AWS. Only this file uses boto3, and only once a call is wanted."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.wire import Json
from ..waiting import polls

SERVICES = {"ec2": "ec2", "elasticloadbalancing": "elbv2", "sts": "sts"}  # boto3's name, by that in IAM's actions
ATTEMPTS = 8  # of a call that is throttled or lost; boto3 pauses between them, for a minute in all on average
NEW_SECONDS = 120  # for which parts of AWS may deny that a new resource exists
NO_CAPACITY = ("InsufficientInstanceCapacity", "InsufficientCapacity", "Unsupported")  # in one zone
PASSING = (
    "RequestLimitExceeded",
    "Throttling",
    "InternalError",
    "InternalFailure",
    "Unavailable",
    "ServiceUnavailable",
)


class AwsError(ProvisionError):
    """AWS has answered a call with an error."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code

    @property
    def is_not_found(self) -> bool:
        """Whether the call names something that is gone, or is too new to be known."""
        return self.code.endswith("NotFound")

    @property
    def is_passing(self) -> bool:
        """Whether AWS is only busy or out of order, for longer than boto3 has tried."""
        return self.code in PASSING


class Api:
    """One region. An action is named as in IAM, such as `ec2:CreateVpc`; a test checks the manual's policy for each."""

    def __init__(self, region: str) -> None:
        try:
            import boto3
        except ImportError:
            raise ProvisionError(
                "`provider: aws` needs boto3 in the Python that runs Ansible: pip install boto3. "
                "For hosts that you have already, name an inventory with -i."
            ) from None
        self._secrets: list[str] = []
        self._clients: dict[str, Any] = {}
        with self._plain_errors("AWS cannot be used"):
            self._session = boto3.Session(region_name=region or os.environ.get("AWS_REGION") or None)
            self.region: str = self._session.region_name
            if not self.region:
                raise ProvisionError("No region is named. Set instance.region or cluster.region, or else AWS_REGION.")
            self._session.get_partition_for_region(self.region)  # which refuses a misspelt one at once
            if not (credentials := self._session.get_credentials()):
                raise ProvisionError(
                    "There are no credentials for AWS. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                )
            self._secrets = [
                word for value in credentials.get_frozen_credentials()[:3] for word in (value or "").split()
            ]

    def call(self, action: str, **parameters: Any) -> Json:
        """Make one call."""
        client, method = self._method(action)
        with self._plain_errors(f"{action} has failed"):
            answer: Json = getattr(client, method)(**parameters)
        return answer

    def call_on_new(self, action: str, **parameters: Any) -> Json:
        """Make a call that names something which may just have been made."""
        for _ in polls(NEW_SECONDS):
            try:
                return self.call(action, **parameters)
            except AwsError as error:
                if not error.is_not_found and error.code != "InvalidTarget":
                    raise
        return self.call(action, **parameters)

    def listing(self, action: str, key: str, **parameters: Any) -> list[Json]:
        """The entries under `key`, from all pages of the answer."""
        client, method = self._method(action)
        with self._plain_errors(f"{action} has failed"):
            return [each for page in client.get_paginator(method).paginate(**parameters) for each in page.get(key, [])]

    def _method(self, action: str) -> tuple[Any, str]:
        from botocore import xform_name
        from botocore.config import Config

        service, _, operation = action.partition(":")
        if service not in self._clients:
            # The mode `standard` stops retrying altogether once an account has been throttled for a while.
            config = Config(retries={"mode": "legacy", "total_max_attempts": ATTEMPTS}, connect_timeout=10)
            with self._plain_errors("AWS cannot be used"):
                self._clients[service] = self._session.client(SERVICES[service], config=config)
            self._clients[service].meta.events.register_first("needs-retry.ec2.RunInstances", _stop_without_capacity)
        return self._clients[service], xform_name(operation)

    @contextlib.contextmanager
    def _plain_errors(self, what: str) -> Iterator[None]:
        """Turn boto3's errors into ours."""
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except ClientError as error:
            code, message = (error.response.get("Error", {}).get(key) or "" for key in ("Code", "Message"))
            raise AwsError(f"{what}: {code}: {self._without_secrets(message)}", code) from None
        except (BotoCoreError, ValueError) as error:  # the second is for a malformed endpoint
            raise ProvisionError(f"{what}: {self._without_secrets(str(error))}") from None

    def _without_secrets(self, message: str) -> str:
        """An error about a signature or a header quotes the request, with the key's id and the session's token."""
        for secret in self._secrets:
            message = message.replace(secret, "(hidden)")
        return message.strip().partition("\n")[0]


def _stop_without_capacity(response: tuple[Any, Json] | None, **_: Any) -> None:
    """Keep boto3 from asking a full zone again and again, as it would for any status 500. Another zone is quicker."""
    from botocore.exceptions import ClientError

    if response and response[1].get("Error", {}).get("Code") in NO_CAPACITY:
        raise ClientError(response[1], "RunInstances")


def filters(values: dict[str, str]) -> list[Json]:
    """EC2's `Filters`, with one value for each name."""
    return [{"Name": name, "Values": [value]} for name, value in values.items()]
