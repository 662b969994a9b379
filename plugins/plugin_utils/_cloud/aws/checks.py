"""Whether the region has what the missing machines need. Nothing here changes anything."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from ....module_utils._contract.wire import Json
from ..._plan.distributions import DISTRIBUTIONS
from ..._spec.problems import Field, SpecError, quotable
from ..blueprint import Blueprint, Pool
from .api import Api, AwsError, filters
from .images import ARCHITECTURES, DEFAULT_OS, FAMILIES, ImageFamily

LARGEST_VOLUME_GB = 16384


@dataclass(frozen=True)
class Launch:
    """How a pool's new machines are made."""

    pool: Pool
    zones: list[str]  # those that offer its type
    image: Json  # as AWS describes it
    user: str


class _Refusal(Exception):
    def __init__(self, path: Field, message: str) -> None:
        super().__init__(message)
        self.path = path


def check_launches(api: Api, blueprint: Blueprint, pools: list[Pool], images_in_use: Collection[str]) -> list[Launch]:
    """Find each pool's zones and image, or raise the problems of all. An image that is in use wins over a newer one."""
    launches, refusals = [], []
    for pool in pools:
        try:
            launches.append(_launch(api, pool, images_in_use, blueprint.installs_components))
        except _Refusal as refusal:
            refusals.append(refusal)
    if pools and not _has_key_pair(api, blueprint.key_name):
        refusals.append(_Refusal(("auth", "keyName"), f"{api.region} has no key pair of this name"))
    if refusals:
        raise SpecError(blueprint.environment.problem(each.path, str(each)) for each in refusals)
    return launches


def _has_key_pair(api: Api, name: str) -> bool:
    try:
        return bool(api.call("ec2:DescribeKeyPairs", KeyNames=[name])["KeyPairs"])
    except AwsError as error:
        if error.is_not_found:
            return False
        raise


def _launch(api: Api, pool: Pool, images_in_use: Collection[str], installs_components: bool) -> Launch:
    family = _family(pool, installs_components)
    zones = _zones(api, pool)
    (described,) = api.listing("ec2:DescribeInstanceTypes", "InstanceTypes", InstanceTypes=[pool.type])
    architectures = described["ProcessorInfo"]["SupportedArchitectures"]
    if pool.image.get("imageId"):
        image = _named_image(api, pool)
    else:
        image = _image_of_family(api, pool, family, _architecture(pool, architectures), images_in_use)
    if image["Architecture"] not in architectures:
        raise _Refusal((*pool.block, "image"), f"is for {image['Architecture']}, which {pool.type} does not run")
    _check_root_volume(pool, image)
    return Launch(pool, zones, image, family.user)


def _family(pool: Pool, installs_components: bool) -> ImageFamily:
    family = FAMILIES.get(pool.os or DEFAULT_OS)
    if not family:
        raise _Refusal((*pool.block, "os"), f"must be one of {', '.join(FAMILIES)}; for another, give image.imageId")
    if installs_components and family.distribution not in DISTRIBUTIONS and not pool.image.get("imageId"):
        raise _Refusal((*pool.block, "os"), f"site installs nothing on {family.distribution}; take a newer release")
    return family


def _zones(api: Api, pool: Pool) -> list[str]:
    """The region's own zones that offer the type. Local Zones, with their longer names, are left out."""
    offers = api.listing(
        "ec2:DescribeInstanceTypeOfferings",
        "InstanceTypeOfferings",
        LocationType="availability-zone",
        Filters=filters({"instance-type": pool.type}),
    )
    zones = {each["Location"] for each in offers if each["InstanceType"] == pool.type}  # a filter knows wildcards
    if not (own := sorted(zone for zone in zones if re.fullmatch(f"{api.region}[a-z]", zone))):
        raise _Refusal(pool.type_field, f"no zone of {api.region} offers {quotable(pool.type)}")
    return own


def _architecture(pool: Pool, supported: list[str]) -> str:
    if not (named := pool.image.get("architecture")):
        return "arm64" if "arm64" in supported else "x86_64"
    if named.lower() not in ARCHITECTURES:
        raise _Refusal((*pool.block, "image", "architecture"), f"must be one of {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[named.lower()]


def _named_image(api: Api, pool: Pool) -> Json:
    try:
        images = api.listing("ec2:DescribeImages", "Images", ImageIds=[pool.image["imageId"]])
    except AwsError as error:
        if not error.code.startswith("InvalidAMIID."):
            raise
        images = []
    if not images or images[0]["State"] != "available":
        raise _Refusal((*pool.block, "image", "imageId"), f"{api.region} has no such image that you may use")
    return images[0]


def _image_of_family(api: Api, pool: Pool, family: ImageFamily, architecture: str, in_use: Collection[str]) -> Json:
    owner = family.owner if pool.os else pool.image.get("ownerId") or family.owner
    pattern = family.name_pattern(architecture)
    wanted = filters({"name": pattern, "architecture": architecture, "state": "available"})
    # A vendor deprecates the last images of a release too, and they still boot.
    images = api.listing("ec2:DescribeImages", "Images", Owners=[owner], Filters=wanted, IncludeDeprecated=True)
    if not images:
        message = f"{api.region} has no image {pattern} of the owner {quotable(owner)}; give image.imageId"
        raise _Refusal((*pool.block, "os"), message)
    return max(images, key=lambda image: (image["ImageId"] in in_use, image["CreationDate"], image["Name"]))


def _check_root_volume(pool: Pool, image: Json) -> None:
    if image["RootDeviceType"] != "ebs":
        raise _Refusal((*pool.block, "image"), "has its root on an instance store, and not on a volume")
    roots = [each for each in image["BlockDeviceMappings"] if each["DeviceName"] == image["RootDeviceName"]]
    least = max((each["Ebs"]["VolumeSize"] for each in roots), default=1)
    if not least <= pool.root_volume_gb <= LARGEST_VOLUME_GB:
        message = f"must be between {least}, which the image needs, and {LARGEST_VOLUME_GB}"
        raise _Refusal((*pool.block, "rootVolumeSizeGB"), message)
