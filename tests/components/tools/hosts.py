"""Two hosts, which are network namespaces, with one rank on each. For tests that run in main_in_namespaces()."""

import os

from support import Case, Job, Word, succeed

# Hydra's own traffic keeps to the first host's network; only the rank enters its host.
ENTER_HOST = 'exec ip netns exec "host$PMI_RANK" "$@"'


def shell(script: str) -> str:
    return succeed("sh", "-ec", script).output


def plug(name: str, first: str, second: str, far_ends: tuple[str, str] = ("host0", "host1")) -> None:
    """Joins two namespaces by a cable, and gives each end an address."""
    shell(f"ip -n {far_ends[0]} link add name {name} type veth peer name {name} netns {far_ends[1]}")
    for host, address in zip(far_ends, (first, second), strict=True):
        no_wait = "nodad" if ":" in address else ""
        shell(f"ip -n {host} address add {address} dev {name} {no_wait}; ip -n {host} link set {name} up")
    for host in far_ends:
        shell(f"until ip -n {host} link show {name} | grep -q 'state UP'; do sleep 0.02; done")


def bytes_sent(link: str) -> int:
    return int(shell(f"ip netns exec host0 cat /sys/class/net/{link}/statistics/tx_bytes"))


def start_job(*command: Word, **settings: str) -> Job:
    environment = {**os.environ, **{f"WEFT_MCA_{name}": value for name, value in settings.items()}}
    return Job("mpiexec.hydra", "-launcher", "fork", "-hosts", "127.0.0.1,127.0.0.2", "-n", 2,
               "sh", "-c", ENTER_HOST, "sh", *command, env=environment)


class TwoHosts(Case):
    def setUp(self) -> None:
        for host in ("host0", "host1", "router"):
            shell(f"ip netns add {host}; ip -n {host} link set lo up")
            self.addCleanup(shell, f"ip netns delete {host}")

    def plug_two(self) -> None:
        plug("red", "10.1.0.1/24", "10.1.0.2/24")
        plug("blue", "10.2.0.1/24", "10.2.0.2/24")
