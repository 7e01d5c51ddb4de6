"""Two hosts, which are network namespaces, under MPICH's Hydra."""

import json
from pathlib import Path

from support import (
    HERE,
    MPICC,
    MPIEXEC,
    PREFIX,
    WEFT,
    Case,
    Job,
    Word,
    hiding_death_of,
    main_in_namespaces,
    ring_lines,
    run,
    succeed,
)

MAKE_HOSTS = """
hostname one
ip netns add two
ip link add name wire type veth peer name wire netns two
ip address add 10.9.0.1/24 dev wire; ip link set wire up
ip -n two address add 10.9.0.2/24 dev wire; ip -n two link set wire up; ip -n two link set lo up
printf '127.0.0.1 localhost\n10.9.0.1 one\n10.9.0.2 two\n' >/run/hosts; mount --bind /run/hosts /etc/hosts
until ip link show wire | grep -q 'state UP' && ip -n two link show wire | grep -q 'state UP'; do sleep 0.05; done
"""
# Like ssh, it passes on no environment.
REMOTE_SHELL = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
exec env -i PATH="$PATH" ip netns exec two unshare --uts sh -c "hostname two; exec $*"
"""
PROGRAMS = PREFIX / "tests/bin"
BLOCKS, ROUND_ROBIN = 4, 1  # ranks that go to one host at a time


def bytes_on_the_wire() -> int:
    return sum(int(Path(f"/sys/class/net/wire/statistics/{way}_bytes").read_text()) for way in ("rx", "tx"))


class Hydra(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        succeed("sh", "-ec", MAKE_HOSTS)
        Path("remote").write_text(REMOTE_SHELL)
        Path("remote").chmod(0o755)

    def setUp(self) -> None:
        self.remote: list[Word] = ["-launcher", "ssh", "-launcher-exec", self.folder / "remote"]
        self.hydra: list[Word] = ["mpiexec.hydra", *self.remote, "-hosts", "one,two"]

    def test_ranks_know_which_of_them_share_a_host(self) -> None:
        for placement in (["-ppn", "2"], []):
            self.assertEqual(succeed(*self.hydra, *placement, "-n", 4, "./rank").lines, ring_lines(4, 2))

    def test_collectives_are_right_however_the_ranks_are_placed(self) -> None:
        for placement, ranks in ((BLOCKS, 8), (BLOCKS, 6), (ROUND_ROBIN, 5)):
            with self.subTest(placement=placement, ranks=ranks):
                job: list[Word] = [*self.hydra, "-ppn", placement, "-n", ranks]
                succeed(*job, PROGRAMS / "random_collectives_mpich", "within_a_group")
                succeed(*job, PROGRAMS / "collective_promises_mpich", "sums_have_the_same_bits_by_every_algorithm",
                        "a_barrier_holds_back_sleeps_and_serves_messages",
                        "truncation_is_reported_and_the_next_call_works")

    def test_collectives_whose_counts_disagree_end_across_hosts(self) -> None:
        succeed(*self.hydra, "-ppn", BLOCKS, "-n", 8, PROGRAMS / "disagreeing_collectives_mpich",
                "counts_of_blocking_calls", "counts_of_calls_that_are_waited_for")

    def test_no_survivor_takes_a_collective_across_hosts_for_done_with_wrong_data(self) -> None:
        """Rank 4 leads a host and rank 5 does not. Shared memory is set up during the first round."""
        succeed(MPICC, "-o", "survivors", HERE / "survivors.c")
        cases = ((BLOCKS, 4, 0), (BLOCKS, 5, 0), (BLOCKS, 4, 1), (BLOCKS, 5, 1), (ROUND_ROBIN, 1, 1))
        jobs = [Job(*self.hydra, "-ppn", placement, "-n", 8, *hiding_death_of(victim), "./survivors", victim, rounds)
                for placement, victim, rounds in cases]
        for case, job in zip(cases, jobs, strict=True):
            with self.subTest(case):
                assert job.process.stdout
                for _ in range(7):
                    self.assertRegex(job.process.stdout.readline(), rb"^rank \d saw [1-9]\d* failures\n")
            job.process.terminate()
            job.end()

    def traffic(self, call: str, placement: int, by_host: str) -> int:
        before = bytes_on_the_wire()
        succeed(*self.hydra, "-genv", "WEFT_MCA_coll_basic_by_host", by_host, "-ppn", placement, "-n", 8,
                "./rank", "repeat", 400, call)
        return bytes_on_the_wire() - before

    def test_less_crosses_the_network_when_collectives_go_by_host(self) -> None:
        for call, placement in (("barrier", BLOCKS), ("barrier", ROUND_ROBIN), ("bcast", BLOCKS),
                                ("bcast", ROUND_ROBIN), ("allreduce", BLOCKS), ("iallreduce", BLOCKS),
                                ("reduce-scatter", BLOCKS)):
            with self.subTest(call=call, placement=placement):
                self.assertLess(self.traffic(call, placement, "true"), 0.7 * self.traffic(call, placement, "false"))

    def test_ranks_can_dial_the_launcher(self) -> None:
        self.assertEqual(succeed(*self.hydra, "-pmi-port", "-n", 2, "./rank").lines, ring_lines(2, 1))

    def test_an_abort_gives_its_code(self) -> None:
        result = run(*self.hydra, "-n", 2, "./rank", "abort", 7)
        self.assertEqual(result.status, 7, result)

    def test_mpiexec_hands_over_a_host_file_in_either_spelling(self) -> None:
        Path("hosts").write_text("# the cluster\none slots=2\r\n\ntwo:2  # as MPICH has it\n")
        self.assertEqual(succeed(MPIEXEC, *self.remote, "--hostfile", "hosts", "./rank").lines, ring_lines(4, 2))

    def test_mpiexec_hands_over_settings_variables_and_programs(self) -> None:
        Path("job.yaml").write_text("btl: [self, tcp]\n")
        show = ["sh", "-c", f"rm -f job.yaml; echo $(hostname) $A $('{WEFT}' info --get btl) ${{LD_AUDIT##*/}}"]
        result = succeed(MPIEXEC, *self.remote, "--host", "one,two", "--config", "job.yaml", "-x", "A=a b",
                         "-n", 1, *show, ":", "-env", "A", "c", "-n", 1, *show)
        self.assertEqual(result.lines, ["one a b self,tcp libweft_audit.so", "two c self,tcp libweft_audit.so"])

    def test_the_time_limit_is_handed_over(self) -> None:
        result = run(MPIEXEC, *self.remote, "--host", "one,two", "--timeout", 2, "./rank", "wait")
        self.assertEqual(result.status, 124, result)

    def test_variants_are_compared_across_hosts(self) -> None:
        succeed(WEFT, "compare", *self.remote, "--host", "one,two", "--vary", "pml", "ob1", "dr", "uniq",
                "--vary", "btl", "self,sm", "self,tcp", "--rounds", 1, "--rows", "latency:8,256K", "--out", "out")
        results = json.loads(Path("out/results.json").read_text())
        self.assertEqual(results["hosts"], ["one", "two"])
        self.assertEqual([variant["runs"][0]["plugins"] for variant in results["variants"][1::2]],
                         [[f"pml/{pml}", "tcp:wire"] for pml in ("ob1", "dr", "uniq")])
        for variant in results["variants"][::2]:
            self.assertIn("no transport reaches", variant["failure"])

    def test_without_hydra_mpiexec_says_what_it_needs(self) -> None:
        self.assert_ended(run("env", "PATH=/absent", MPIEXEC, "--host", "two", "./rank"), 1, "mpiexec.hydra is not in")


if __name__ == "__main__":
    main_in_namespaces("mpiexec.hydra")
