"""tcp between two hosts, which are network namespaces, over the kinds of network that sites have."""

import os

from hosts import TwoHosts, bytes_sent, plug, shell, start_job
from support import Result, main_in_namespaces

PROGRAM = os.environ["OVER_TCP"]
PLENTY = 1 << 20  # bytes: far more than connecting takes, and far less than the program sends


def add_decoy(first: str, second: str) -> None:
    """Gives each host a docker0 that swallows what is sent to the other's."""
    for host, own, other in (("host0", first, second), ("host1", second, first)):
        shell(f"ip -n {host} link add name docker0 type veth peer name nowhere;"
              f"ip -n {host} link set nowhere up; ip -n {host} link set docker0 up;"
              f"ip -n {host} address add {own}/16 dev docker0;"
              f"ip -n {host} neighbour add {other} lladdr 02:00:00:00:00:01 dev docker0")


def has_carried_plenty(link: str) -> bool:
    return bytes_sent(link) > PLENTY


def run_job(**settings: str) -> Result:
    return start_job(PROGRAM, **settings).end()


class Networks(TwoHosts):
    def assert_job_uses(self, *links: str, **settings: str) -> None:
        result = run_job(**settings)
        self.assertEqual((result.status, result.errors), (0, ""))
        self.assertEqual([link for link in links if not has_carried_plenty(link)], [])

    def test_ipv6_alone_will_do(self) -> None:
        plug("red", "fd00:1::1/64", "fd00:1::2/64")
        self.assert_job_uses("red")

    def test_an_address_that_swallows_packets_is_tried_beside_one_that_works(self) -> None:
        plug("red", "10.1.0.1/24", "10.1.0.2/24")
        for host, own, other in (("host0", 1, 2), ("host1", 2, 1)):
            shell(f"ip -n {host} address add fd00:1::{own}/64 dev red nodad;"
                  f"ip -n {host} neighbour replace 10.1.0.{other} lladdr 02:00:00:00:00:01 dev red")
        self.assert_job_uses("red", btl_tcp_connect_timeout="1h")

    def test_ob1_uses_both_rails(self) -> None:
        self.plug_two()
        self.assert_job_uses("red", "blue", pml="ob1")

    def test_uniq_uses_one_of_two_rails(self) -> None:
        self.plug_two()
        self.assert_job_uses(pml="uniq")
        self.assertNotEqual(has_carried_plenty("red"), has_carried_plenty("blue"))

    def test_a_network_can_be_left_out(self) -> None:
        self.plug_two()
        self.assert_job_uses("blue", btl_tcp_if_exclude="10.1.0.0/16")
        self.assertFalse(has_carried_plenty("red"))

    def test_a_decoy_with_the_same_address_on_both_hosts_needs_no_setting(self) -> None:
        add_decoy("172.17.0.1", "172.17.0.1")
        plug("red", "10.1.0.1/24", "10.1.0.2/24")
        self.assert_job_uses("red")

    def test_no_pml_waits_for_a_decoy_when_a_router_joins_the_hosts(self) -> None:
        add_decoy("172.17.0.1", "172.17.0.2")
        shell("ip netns exec router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'")
        for number, link in enumerate(("red", "blue")):
            plug(link, f"10.{number}.0.2/24", f"10.{number}.0.1/24", (f"host{number}", "router"))
            shell(f"ip -n host{number} route add default via 10.{number}.0.1")
        for pml in ("ob1", "uniq", "dr"):
            with self.subTest(pml):
                self.assert_job_uses("red", pml=pml, btl_tcp_connect_timeout="1h")

    def test_a_peer_that_cannot_be_reached_is_named_with_the_address_tried(self) -> None:
        add_decoy("172.17.0.1", "172.17.0.2")
        result = run_job(btl_tcp_connect_timeout="100ms")
        self.assertNotEqual(result.status, 0)
        self.assertRegex(result.errors, r"rank \d.* tcp:docker0: cannot connect to 172\.17\.0\.\d port .*timed out")


if __name__ == "__main__":
    main_in_namespaces("mpiexec.hydra")
