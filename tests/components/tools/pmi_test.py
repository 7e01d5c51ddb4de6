"""The library under a launcher that offers the least that PMI-1 allows, and under launchers that offer nothing."""

import os
import signal
import socket
import threading
import unittest

from support import Case, Job, ring_lines, run


class StrictLauncher:
    """Has no map of hosts, takes one short request from each read, and shows puts only after a barrier."""

    def __init__(self, size: int, *command: str) -> None:
        self.faults: list[bytes] = []
        self.staged: dict[str, str] = {}
        self.visible: dict[str, str] = {}
        self.barrier = threading.Barrier(size, lambda: self.visible.update(self.staged))
        self.sockets: list[socket.socket] = []
        self.ranks: list[Job] = []
        for rank in range(size):
            ours, theirs = socket.socketpair()
            with theirs:
                place = {"PMI_FD": str(theirs.fileno()), "PMI_RANK": str(rank), "PMI_SIZE": str(size)}
                self.ranks.append(Job(*command, env=os.environ | place, pass_fds=[theirs.fileno()]))
            self.sockets.append(ours)
            threading.Thread(target=self.serve, args=[ours], daemon=True).start()

    def serve(self, rank: socket.socket) -> None:
        while request := rank.recv(1024):
            if request.count(b"\n") != 1 or not request.endswith(b"\n"):
                self.faults.append(request)
            fields = dict(word.split("=", 1) for word in request.decode().split())
            if fields["cmd"] == "barrier_in":
                threading.Thread(target=self.pass_barrier, args=[rank], daemon=True).start()
            else:
                rank.sendall(f"cmd={self.answer(fields)}\n".encode())

    def pass_barrier(self, rank: socket.socket) -> None:
        self.barrier.wait()
        rank.sendall(b"cmd=barrier_out\n")

    def answer(self, request: dict[str, str]) -> str:
        if request["cmd"] == "put":
            if len(request["key"]) > 64 or request["key"] in self.staged:
                self.faults.append(request["key"].encode())
            self.staged[request["key"]] = request["value"]
            return "put_result"
        if request["cmd"] == "get":
            value = self.visible.get(request["key"])
            return "get_result rc=-1 value=unknown" if value is None else f"get_result value={value}"
        return {"init": "response_to_init", "get_my_kvsname": f"my_kvsname kvsname={'k' * 255}",
                "get_appnum": "appnum appnum=-1", "get_universe_size": "universe_size size=-1",
                "finalize": "finalize_ack"}[request["cmd"]]

    def hang_up(self) -> None:
        for end in self.sockets:
            end.shutdown(socket.SHUT_RDWR)


class ForeignLaunchers(Case):
    def test_a_job_runs_on_the_bare_protocol(self) -> None:
        launcher = StrictLauncher(3, "./rank")
        results = [rank.end() for rank in launcher.ranks]
        self.assertEqual([result.output.strip() for result in results], ring_lines(3, 3), results)
        self.assertEqual([result.status for result in results], [0, 0, 0], results)
        self.assertEqual(launcher.faults, [])

    def test_a_rank_that_is_computing_does_not_outlive_its_launcher(self) -> None:
        launcher = StrictLauncher(2, "./rank", "compute")
        for rank in launcher.ranks:
            rank.ready(1)
        launcher.hang_up()
        self.assertEqual([rank.end().status for rank in launcher.ranks], [-signal.SIGKILL] * 2)

    def test_a_task_that_cannot_reach_the_others_says_so(self) -> None:
        for variables, reason in {
            "SLURM_STEP_NUM_TASKS=4": "one of 4 tasks", "PMI_SIZE=2": "one of 2 tasks", "PMI_FD=x": "not a number",
            "PMI_FD=99 PMI_RANK=0 PMI_SIZE=2": "PMI_FD=99 is not a connection", "PMI_PORT=x": "not HOST:PORT",
        }.items():
            with self.subTest(variables):
                result = run("env", *variables.split(), "./rank")
                self.assertGreater(result.status, 0)
                self.assertIn(reason, result.errors)

    def test_one_task_of_a_larger_allocation_runs_alone(self) -> None:
        self.assertEqual(run("env", "SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS=1", "./rank").lines, ring_lines(1, 1))


if __name__ == "__main__":
    unittest.main()
