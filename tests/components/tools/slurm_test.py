"""A Slurm of one node, which the test starts and which ends with its namespaces."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from support import MPIEXEC, PATIENCE, Case, Job, main_in_namespaces, ring_lines, run, succeed

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
ProctrackType=proctrack/linuxproc
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/spool
TmpFS=/run/slurm
SlurmdParameters=config_overrides
NodeName=localhost CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""
PROTOCOLS = ("--mpi=pmi2", "--mpi=pmix")


def wait_for(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, Path("/run/slurm/log").read_text()
        time.sleep(0.05)


def start_daemon(*command: str) -> None:
    with open("/run/slurm/log", "a") as log:
        subprocess.run(["setsid", "--fork", *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)


class Slurm(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        # Slurm resolves names only if some address is not 127.0.0.1.
        succeed("ip", "address", "add", "10.9.0.1/32", "dev", "lo")
        succeed("sh", "-ec", "mkdir -p /run/munge /run/slurm/spool; mungekey --create --keyfile=/run/key")
        Path("/run/slurm/slurm.conf").write_text(CONFIGURATION)
        # Version 1's plugin is idle unless it is used, where version 2's would call on systemd.
        Path("/run/slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        os.environ["SLURM_CONF"] = "/run/slurm/slurm.conf"
        os.environ["LSAN_OPTIONS"] = "suppressions=/run/slurm/leaks:print_suppressions=0"
        Path("/run/slurm/leaks").write_text("leak:libpmix.so\n")
        start_daemon("munged", "--foreground", "--force", "--key-file=/run/key", "--seed-file=/run/seed")
        wait_for(lambda: run("munge", "--no-input").status == 0)
        start_daemon("slurmctld", "-D")
        wait_for(lambda: "UP" in run("scontrol", "ping").output)
        start_daemon("slurmd", "-D")
        wait_for(lambda: "idle" in run("sinfo", "--noheader").output)

    def test_a_job_runs_under_either_protocol(self) -> None:
        for protocol in PROTOCOLS:
            for transports in ("self,sm", "self,tcp"):
                with self.subTest(protocol=protocol, transports=transports):
                    result = succeed("env", f"WEFT_MCA_btl={transports}", "srun", protocol, "-n", 4, "./rank")
                    self.assertEqual(result.lines, ring_lines(4, 4))

    def test_an_abort_ends_the_job(self) -> None:
        for protocol in PROTOCOLS:
            with self.subTest(protocol):
                result = run("srun", protocol, "-n", 2, "./rank", "abort", 7)
                self.assertNotEqual(result.status, 0)
                self.assertIn("last words", result.output)

    def test_tasks_with_no_protocol_are_an_error(self) -> None:
        result = run("srun", "--mpi=none", "-n", 2, "./rank")
        self.assertNotEqual(result.status, 0)
        self.assertIn("--mpi=pmi2", result.errors)

    def test_mpiexec_hands_an_allocation_to_srun(self) -> None:
        result = succeed("salloc", "-n", 3, MPIEXEC, "--mca", "btl", "self,tcp",
                         "sh", "-c", "./rank && echo $SLURM_STEP_NUM_TASKS $WEFT_MCA_btl")
        self.assertEqual(result.lines, ["3 self,tcp"] * 3 + ring_lines(3, 3))

    def test_mpiexec_serves_an_allocation_of_its_own_node_itself(self) -> None:
        self.assertEqual(succeed("srun", "-n", 1, MPIEXEC, "-n", 5, "./rank").lines, ring_lines(5, 5))

    def test_ranks_do_not_outlive_the_step_daemon(self) -> None:
        for protocol in PROTOCOLS:
            with self.subTest(protocol):
                job = Job("srun", protocol, "-n", 2, "./rank", "compute")
                ranks = [Path(f"/proc/{pid}") for pid in job.ready(2)]
                daemon = int((ranks[0] / "stat").read_text().rpartition(") ")[2].split()[1])
                os.kill(daemon, signal.SIGKILL)
                wait_for(lambda ranks=ranks: not any(rank.exists() for rank in ranks))
                succeed("scancel", "--user=root")
                job.process.kill()
                job.end()


if __name__ == "__main__":
    main_in_namespaces("munged", "slurmctld", "slurmd", "srun")
