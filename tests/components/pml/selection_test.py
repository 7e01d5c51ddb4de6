"""What a job says about the plugins and settings that its ranks have chosen."""

import unittest

from support import MPIEXEC, Case, Result, run, succeed


def run_with_odd_rank(name: str, value: str, *options: str) -> Result:
    return run(MPIEXEC, *options, "-n", 2, "./rank", ":", "-n", 1, "-env", f"WEFT_MCA_{name}", value, "./rank")


class Selection(Case):
    def test_ranks_that_disagree_on_the_protocol_stop_and_name_both(self) -> None:
        self.assert_ended(run_with_odd_rank("pml", "dr"), 1, r"weft\[2\].*rank 0 uses pml ob1 and this rank dr")

    def test_ranks_that_disagree_on_a_setting_stop_and_name_it(self) -> None:
        result = run_with_odd_rank("pml_unexpected_limit", "1M")
        self.assert_ended(result, 1, r"weft\[2\].*pml_unexpected_limit.*1MiB")

    def test_other_settings_may_differ(self) -> None:
        self.assertEqual(run_with_odd_rank("btl_sm_eager_limit", "1K").status, 0)

    def test_ranks_that_are_alike_are_explained_once(self) -> None:
        lines = succeed(MPIEXEC, "--explain", "--mca", "btl", "^tcp", "-n", 3, "./rank").errors.splitlines()
        self.assertEqual(lines[:4], ["weft: ranks 0-2", "  protocol: pml/ob1", "  to itself: self",
                                     "  among ranks 0-2: sm"])
        self.assertIn("  not pml/uniq: priority 0 loses to ob1", lines)
        self.assertEqual(sum(line.startswith("  not btl/tcp: ") for line in lines), 1, lines)

    def test_a_rank_that_differs_is_explained_apart(self) -> None:
        result = run_with_odd_rank("btl", "self,tcp", "--explain", "--mca", "btl", "self,sm,tcp")
        self.assertEqual(result.status, 0, result)
        self.assertIn("  to rank 1: sm\n  to rank 2: tcp:lo\n", result.errors)
        self.assertRegex(result.errors, r"(?s)weft: rank 2\n.*tcp:lo\n.*not btl/sm: ")


if __name__ == "__main__":
    unittest.main()
