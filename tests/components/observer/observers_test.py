"""The events that each PML gives, and what the three observers make of them."""

import itertools
import json
import os
import re
import shutil
import unittest
from collections import defaultdict
from pathlib import Path
from typing import Any

from support import MPICC, MPIEXEC, PREFIX, Case, Result, Word, run, succeed

PMLS = ("ob1", "dr", "uniq")

SEND = ["req_activate", "req_xfer_begin", "req_xfer_end", "req_complete", "req_notify"]
START = ["req_activate", "search_unex_q_begin", "search_unex_q_end"]
ARRIVAL = ["msg_arrived", "search_posted_q_begin", "search_posted_q_end"]
KEPT = [*ARRIVAL, "msg_insert_in_unex_q"]
MATCHED = [*START, "req_insert_in_posted_q", *ARRIVAL, "req_remove_from_posted_q", "msg_match_posted_req"]
END = SEND[2:]
EXPECTED = [*MATCHED, "req_xfer_begin", *END]
FROM_QUEUE = ["req_match_unex", "req_xfer_begin", *END]

# In the order of the tags in scenes.c: the sender's events and the receiver's.
SEQUENCES = {
    "eager": (SEND, EXPECTED),
    "rendezvous": ([*SEND[:2], "req_xfer_continue", *END], [*MATCHED, "req_xfer_begin", "req_xfer_continue", *END]),
    "unexpected": (SEND, [*KEPT, *START, "msg_remove_from_unex_q", *FROM_QUEUE]),
    "cancelled receive": ([], [*START, "req_insert_in_posted_q", "req_remove_from_posted_q", *END[1:]]),
    "cancelled send": (SEND, [*KEPT, "msg_remove_from_unex_q"]),
    "persistent": (SEND * 2, EXPECTED * 2),
    "matched probe": (SEND, [*KEPT, "msg_remove_from_unex_q", "req_activate", *FROM_QUEUE]),
}


def observe(observer: str, *words: Word, ranks: int = 2) -> Result:
    return succeed(MPIEXEC, "--mca", "observer", observer, "-n", ranks, *words)


def findings(*words: Word, ranks: int = 2) -> list[str]:
    errors = observe("check", *words, ranks=ranks).errors
    found = sorted(re.findall(r"warning: check: (.*)", errors))
    assert f"check found {len(found)} mistake" in errors, errors
    return found


def rows(page: str, table: str) -> list[list[str]]:
    """The text of a table's cells, without its heading."""
    body = page.split(f'id="{table}"')[1].split("</table>")[0]
    return [[cell.strip() for cell in re.findall(r"<t[dh][^>]*>([^<]*)", row)] for row in body.split("<tr>")[2:]]


class Observers(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        succeed(MPICC, "-g", "-o", "scenes", Path(__file__).with_name("scenes.c"))

    def test_each_pml_gives_the_exact_events(self) -> None:
        recorder: list[Word] = ["--mca", "plugin_path", PREFIX / "tests/lib/observers"]
        for pml in PMLS:
            # Over TCP a rendezvous is always sent by the sender, and never read by the receiver.
            result = observe(
                "recorder", *recorder, "--mca", "pml", pml, "--mca", "btl", "self,tcp", "./scenes", "events"
            )
            seen = defaultdict(list)
            for rank, tag, event in map(str.split, result.output.splitlines()):
                if event != "req_xfer_continue" or seen[int(rank), int(tag)][-1] != event:
                    seen[int(rank), int(tag)].append(event)
            for tag, (name, sequences) in enumerate(SEQUENCES.items(), 1):
                with self.subTest(pml=pml, message=name):
                    self.assertEqual((seen[0, tag], seen[1, tag]), sequences)

    def test_no_observer_runs_unless_it_is_named(self) -> None:
        self.assertEqual(succeed(MPIEXEC, "-n", 2, "./scenes", "leave_over").errors, "")
        self.assertEqual(observe("^trace", "./scenes", "leave_over").errors, "")

    def test_a_file_that_cannot_be_written_is_refused_at_the_start(self) -> None:
        result = run(
            MPIEXEC, "--mca", "observer", "trace", "--mca", "observer_trace_file", "no/such", "./scenes", "ring"
        )
        self.assert_ended(result, 1, "MPI cannot start.*no/such")

    def test_the_trace_has_a_flow_from_each_send_to_its_receive(self) -> None:
        for pml in PMLS:
            observe("trace", "--mca", "pml", pml, "--mca", "observer_trace_file", "t.json", "./scenes", "ring", ranks=3)
            events = json.loads(Path("t.json").read_text())["traceEvents"]
            slices = [event for event in events if event["ph"] == "X"]
            self.assertEqual(len(slices), 2 * 31)
            ends: dict[str, dict[str, Any]] = {"s": {}, "f": {}}
            for flow in (event for event in events if event["ph"] in ends):
                (around,) = (
                    s for s in slices if s["tid"] == flow["tid"] and s["ts"] <= flow["ts"] <= s["ts"] + s["dur"]
                )
                ends[flow["ph"]][flow["id"]] = {**around["args"], "rank": around["pid"] - 1, "ts": flow["ts"]}
            self.assertEqual((len(ends["s"]), ends["s"].keys()), (31, ends["f"].keys()))
            for flow_id, send in ends["s"].items():
                receive = ends["f"][flow_id]
                self.assertEqual(
                    [send[key] for key in ("rank", "peer", "tag", "bytes", "protocol")],
                    [receive[key] for key in ("peer", "rank", "tag", "bytes", "protocol")],
                )
                self.assertLess(send["ts"], receive["ts"])

    def test_the_trace_stops_at_its_limit(self) -> None:
        result = observe("trace", "--mca", "observer_trace_limit", 5, "./scenes", "ring")
        self.assertIn("only the first 5 of this rank's 21", result.errors)
        events = json.loads(Path("weft-trace.json").read_text())["traceEvents"]
        self.assertEqual(sum(event["ph"] == "X" for event in events), 10)

    def test_the_monitor_counts_what_was_sent(self) -> None:
        self.assertIn("3 ranks sent 31 messages", observe("monitor", "./scenes", "ring", ranks=3).errors)
        path = Path("weft-monitor.html").resolve()
        page = path.read_text()
        if shutil.which("chromium"):
            offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
            browser = ["chromium", "--headless", "--no-sandbox", "--user-data-dir=profile", *offline]
            page = succeed(*browser, "--dump-dom", path.as_uri()).output
        self.assertEqual(
            rows(page, "traffic"), [["0", "", "32.0 MiB", ""], ["1", "", "", "19.5 KiB"], ["2", "29.3 KiB", "", ""]]
        )
        self.assertEqual(
            [row[1:3] + row[4:5] for row in rows(page, "ranks")], [["11", "10", "10"], ["10", "11", "10"], ["10"] * 3]
        )
        self.assertRegex(page, r"eager(</th>)?<td>30<(.|\n)*rendezvous(</th>)?<td>1<")

    def test_the_monitor_shows_who_waited(self) -> None:
        observe("monitor", "./scenes", "late")
        waited = rows(Path("weft-monitor.html").read_text(), "ranks")[0][6]
        self.assertGreater(float(waited.removesuffix(" s")), 0)

    def test_check_finds_each_planted_mistake(self) -> None:
        world = "on MPI_COMM_WORLD"
        planted = {
            ("change", "2"): [
                f"the buffer of a send of 4 bytes to rank 1 with tag 1 {world} "
                "was changed before a wait or test completed it"
            ],
            ("interleave", "6"): [
                f"the buffer of a receive of 4 bytes from rank 0 with tag 1 {world} overlaps that of "
                f"a receive of 4 bytes from rank 0 with tag 0 {world}, which is still pending"
            ],
            ("leave_over",): [
                "a message of 8 bytes from rank 0 with tag 5 was never received",
                f"no wait or test completed a receive of 8 bytes from rank 0 with tag 6 {world} before MPI_Finalize",
                f"no wait or test completed a send of 8 bytes to rank 1 with tag 5 {world} before MPI_Finalize",
            ],
        }
        for pml, (scene, expected) in itertools.product(PMLS, planted.items()):
            with self.subTest(pml=pml, scene=scene):
                self.assertEqual(findings("--mca", "pml", pml, "./scenes", *scene), expected)

    def test_check_finds_nothing_in_the_gaps_of_a_datatype_or_in_a_right_program(self) -> None:
        for scene in (("change", "1"), ("interleave", "1"), ("events",), ("ring",)):
            with self.subTest(scene):
                self.assertEqual(findings("./scenes", *scene), [])

    @unittest.skipIf(os.environ.get("WEFT_SANITIZE") or not shutil.which("valgrind"), "Valgrind cannot run")
    def test_under_valgrind_check_follows_the_datatype(self) -> None:
        def errors(offset: int) -> str:
            valgrind = ["valgrind", "-q", f"--suppressions={PREFIX}/share/weft/valgrind.supp"]
            return observe("check", *valgrind, "./scenes", "touch", offset, ranks=1).errors

        self.assertEqual(errors(0), "weft: check found 0 mistakes\n")
        wrong = errors(1)
        self.assertRegex(wrong, r"Invalid read of size 1\n.*touch \(scenes.c")
        self.assertRegex(wrong, "a send of 4 bytes .* not initialised")


if __name__ == "__main__":
    unittest.main()
