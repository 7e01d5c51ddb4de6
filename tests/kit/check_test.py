"""Runs `weft check` on a sound transport, on flawed ones, and on files that are no transport."""

import os
import shutil
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PREFIX = Path(os.environ["WEFT_PREFIX"])
FAITHLESS = os.environ["FAITHLESS_PLUGIN"]

# For each flaw, the first promise that it breaks and a word of the explanation.
FINDINGS = {
    "lose": ("copied fragments arrive once and intact", "lost"),
    "corrupt": ("copied fragments arrive once and intact", "4097 bytes"),
    "duplicate": ("copied fragments arrive once and intact", "twice"),
    "reorder": ("fragments arrive in order", "overtaken"),
    "oversleep": ("a sleeping rank is woken", "gave up"),
    "fidget": ("an idle rank may sleep", "gave up"),
    "boast": ("a drained transport needs no more calls", "gave up"),
    "crash": ("every rail delivers both ways", "crashed"),
    "hang": ("every rail delivers both ways", "hung"),
    "exit": ("every rail delivers both ways", "ended the process"),
}


def check(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([PREFIX / "bin/weft", "check", *words], capture_output=True, text=True, check=False)


def check_flawed(flaw: str, *words: str) -> subprocess.CompletedProcess[str]:
    return check(FAITHLESS, "--mca", "btl_faithless_flaw", flaw, "--timeout", "10", *words)


class Check(unittest.TestCase):
    def test_a_sound_transport_passes(self) -> None:
        result = check(PREFIX / "lib/weft/btl_tcp.so")
        self.assertEqual((result.returncode, result.stderr), (0, ""), result.stdout)
        self.assertRegex(result.stdout, r"\n\d\d kept, \d skipped, 0 broken\n$")

    def test_an_installed_copy_is_mentioned_once(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            result = check(shutil.copy(PREFIX / "lib/weft/btl_self.so", folder))
        self.assertEqual((result.returncode, result.stderr.count("repeats the name")), (0, 1), result.stderr)

    def test_each_flaw_is_named_by_the_promise_that_it_breaks(self) -> None:
        with ThreadPoolExecutor(len(FINDINGS)) as pool:
            results = list(pool.map(check_flawed, FINDINGS))
        for (flaw, (promise, word)), result in zip(FINDINGS.items(), results, strict=True):
            with self.subTest(flaw):
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stdout, f"BROKEN +{promise}: .*{word}.*\n.* 1 broken\n$")

    def test_it_can_go_on_through_chosen_promises(self) -> None:
        result = check_flawed("crash", "--keep-going", "--only", "once and intact")
        self.assertIn("0 kept, 0 skipped, 2 broken", result.stdout)

    def test_mistakes_are_explained(self) -> None:
        mistakes: dict[str, list[str | Path]] = {
            "no-such.so": ["no-such.so"],
            "not a transport": [PREFIX / "lib/weft/pml_ob1.so"],
            "no promise contains": [FAITHLESS, "--only", "nonsense"],
            "--timeout": [FAITHLESS, "--timeout", "0"],
        }
        for complaint, words in mistakes.items():
            with self.subTest(complaint):
                result = check(*words)
                self.assertEqual((result.returncode, result.stdout), (1, ""))
                self.assertIn(complaint, result.stderr)


if __name__ == "__main__":
    unittest.main()
