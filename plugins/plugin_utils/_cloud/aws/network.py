"""The VPC, its way to the internet, and a subnet in each zone that is used."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._contract.errors import ProvisionError
from ..blueprint import NETWORK, WORLD
from .api import AwsError
from .job import Job
from .resources import GATEWAY, GROUP, ROUTE_TABLE, SUBNET, VPC, Found, Kind

SUBNET_RANGES = list(NETWORK.subnets(new_prefix=21))  # by a zone's letter, so that AWS refuses a zone's second subnet


@dataclass
class Network:
    """The ids of an Environment's network."""

    vpc: str
    gateway: str
    route_table: str
    subnets: dict[str, str]  # by zone


def ensure_network(job: Job) -> Network:
    """Make what the network lacks, but for new subnets, which come with a zone's first machine."""
    vpc = _ensure_vpc(job)
    gateway = _ensure_gateway(job, vpc)
    table = _ensure_route_table(job, vpc)
    routed = {route.get("DestinationCidrBlock") for route in table.described["Routes"]} if table else set()
    network = Network(vpc, gateway, table.id if table else "", {})
    if str(WORLD) not in routed and job.work.begins("route the VPC to the internet"):
        job.api.call_on_new(
            "ec2:CreateRoute", RouteTableId=network.route_table, DestinationCidrBlock=str(WORLD), GatewayId=gateway
        )
    associated = {each.get("SubnetId") for each in table.described["Associations"]} if table else set()
    for subnet in job.in_vpc(SUBNET, vpc):
        zone = subnet.described["AvailabilityZone"]
        network.subnets[zone] = subnet.id
        if subnet.id not in associated and job.work.begins(f"give the subnet in {zone} its routes"):
            _associate(job, network, subnet.id)
    return network


def ensure_subnet(job: Job, network: Network, zone: str) -> str:
    """The subnet of a zone."""
    if zone not in network.subnets:
        addresses, subnet = str(SUBNET_RANGES[ord(zone[-1]) - ord("a")]), ""
        if job.work.begins(f"make the subnet {addresses} in {zone}"):
            subnet = job.api.call_on_new(
                "ec2:CreateSubnet",
                VpcId=network.vpc,
                CidrBlock=addresses,
                AvailabilityZone=zone,
                TagSpecifications=job.tagged("subnet"),
            )["Subnet"]["SubnetId"]
            job.once_listed(SUBNET, subnet)
            _associate(job, network, subnet)
        network.subnets[zone] = subnet
    return network.subnets[zone]


def remove_doubles(job: Job, network: Network) -> None:
    """Remove an unused second VPC, gateway or route table.

    AWS has neither a token nor a unique name for the first two. So a call whose answer was lost may have made two, and
    so may a run that could not see yet what a killed one had made.
    """
    for kind, in_use in ((ROUTE_TABLE, network.route_table), (GATEWAY, network.gateway), (VPC, network.vpc)):
        for each in job.holdings.of(kind):
            is_tied = each.described.get("Attachments") or each.described.get("Associations")
            if each.id != in_use and not is_tied and job.work.begins(f"remove {each}, an unused double"):
                _remove_double(job, kind, each)


def _remove_double(job: Job, kind: Kind, double: Found) -> None:
    """Remove a double, or warn. It costs nothing, and an error would undo a first `create`."""
    try:
        job.api.call_on_new(kind.remove_action, **{kind.id_key: double.id})
    except AwsError as error:
        job.work.warn(f"{double} stays until the next create or delete: {error}")


def _associate(job: Job, network: Network, subnet: str) -> None:
    job.api.call_on_new("ec2:AssociateRouteTable", RouteTableId=network.route_table, SubnetId=subnet)


def _ensure_vpc(job: Job) -> str:
    vpc, has_names = _vpc_in_use(job), False
    if vpc:
        answer = job.api.call_on_new("ec2:DescribeVpcAttribute", VpcId=vpc, Attribute="enableDnsHostnames")
        has_names = answer["EnableDnsHostnames"]["Value"]
    elif job.work.begins(f"make the VPC {NETWORK}"):
        answer = job.api.call("ec2:CreateVpc", CidrBlock=str(NETWORK), TagSpecifications=job.tagged("vpc"))
        vpc = job.once_listed(VPC, answer["Vpc"]["VpcId"]).id
    if not has_names and job.work.begins("turn on the VPC's DNS names"):
        job.api.call_on_new("ec2:ModifyVpcAttribute", VpcId=vpc, EnableDnsHostnames={"Value": True})
    return vpc


def _vpc_in_use(job: Job) -> str:
    """The Environment's VPC, if it has one. Of several, that which is not empty."""
    vpcs = [each.id for each in job.holdings.of(VPC)]
    if len(vpcs) < 2:
        return "".join(vpcs)
    parts = [each.described for each in job.holdings.of(SUBNET, GROUP, ROUTE_TABLE)]
    parts += [attachment for each in job.holdings.of(GATEWAY) for attachment in each.described["Attachments"]]
    used = [vpc for vpc in vpcs if any(part["VpcId"] == vpc for part in parts)]
    if len(used) > 1:
        raise ProvisionError(
            f"This Environment has several VPCs, as if two runs had made it at once: {', '.join(used)}. "
            "Run delete, and give each run a gpudeck_run_id of its own."
        )
    return (used or vpcs)[0]


def _ensure_gateway(job: Job, vpc: str) -> str:
    gateways = job.holdings.of(GATEWAY)
    for each in gateways:
        if any(attachment["VpcId"] == vpc for attachment in each.described["Attachments"]):
            return each.id
    gateway = next((each.id for each in gateways if not each.described["Attachments"]), "")
    if not gateway and job.work.begins("make the internet gateway"):
        answer = job.api.call("ec2:CreateInternetGateway", TagSpecifications=job.tagged("internet-gateway"))
        gateway = job.once_listed(GATEWAY, answer["InternetGateway"]["InternetGatewayId"]).id
    if job.work.begins("attach the gateway to the VPC"):
        job.api.call_on_new("ec2:AttachInternetGateway", InternetGatewayId=gateway, VpcId=vpc)
    return gateway


def _ensure_route_table(job: Job, vpc: str) -> Found | None:
    """A table of our own, since the VPC's main one has no tags, by which the IAM policy confines our changes."""
    if tables := job.in_vpc(ROUTE_TABLE, vpc):
        return max(tables, key=lambda each: (len(each.described["Associations"]), len(each.described["Routes"])))
    if not job.work.begins("make the route table"):
        return None
    answer = job.api.call_on_new("ec2:CreateRouteTable", VpcId=vpc, TagSpecifications=job.tagged("route-table"))
    return job.once_listed(ROUTE_TABLE, answer["RouteTable"]["RouteTableId"])
