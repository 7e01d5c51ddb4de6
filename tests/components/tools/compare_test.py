"""`weft compare` and `weft tune`. Verdicts are tested on programs that print chosen figures, never on real times."""

import csv
import html
import json
import os
import re
import shutil
import signal
import time
import unittest
from pathlib import Path
from typing import Any

from support import HERE, MPICC, MPIEXEC, PATIENCE, WEFT, Case, Job, Result, Word, run, succeed

# The figure is a parameter's value, so that each variant can be given its own.
FIGURE = "btl_tcp_port_min"
PRINT_FIGURE = ["-n", "1", "--metric", r"took (\S+)", "--", "sh", "-c", f"echo took 1; echo took $WEFT_MCA_{FIGURE}"]
HOSTILE = ["<script>", "=1+1", "</text><img src=x onerror=document.title='ran'>", '@a,"b"', "$(touch ran)"]


def compare(*words: Word) -> Result:
    Path("out/results.json").unlink(missing_ok=True)
    return run(WEFT, "compare", "--out", "out", "--force", *words)


def results() -> Any:  # noqa: ANN401
    return json.loads(Path("out/results.json").read_text())


def csv_rows() -> list[dict[str, str]]:
    with open("out/results.csv", newline="") as file:
        return list(csv.DictReader(file))


def config(name: str, figure: int) -> str:
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"{FIGURE}: {figure}\n")
    return name


class Benchmark(Case):
    def test_a_refused_plugin_is_mentioned_once(self) -> None:
        Path("plugins").mkdir()
        Path("plugins/btl_junk.so").write_text("no library")
        result = compare("--mca", "plugin_path", Path("plugins").resolve(), "--vary", FIGURE, 2000, 3000, "--rounds", 2,
                         *PRINT_FIGURE)  # fmt: skip
        self.assertEqual(result.errors.count("warning: "), 1, result)
        self.assertIn("btl_junk.so", result.errors)

    def test_variants_are_the_product_and_say_what_they_used(self) -> None:
        result = compare("--vary", "pml", "ob1", "dr", "--vary", "btl", "self,sm", "self,tcp", "--rounds", 2,
                         "--mca", "btl_tcp_if_include", "lo", "--rows", "latency:8,4K", "bandwidth:64K", "--svg")
        self.assertEqual(result.status, 0, result)
        self.assertIn("too few runs", result.output)
        used = {variant["name"]: variant["runs"][0]["plugins"] for variant in results()["variants"]}
        self.assertEqual(used, {f"pml={pml} btl=self,{btl}": [f"pml/{pml}", path]
                                for pml in ("ob1", "dr") for btl, path in (("sm", "sm"), ("tcp", "tcp:lo"))})
        self.assertEqual([(row["kind"], row["size"], row["unit"]) for row in csv_rows()],
                         [("latency", "8", "s"), ("latency", "4096", "s"), ("bandwidth", "65536", "B/s")] * 4)
        self.assertEqual((results()["version"], results()["hosts"]), (1, [os.uname().nodename]))
        self.assertEqual(Path("out/latency.svg").read_text().count("<polyline"), 8)

    def test_every_kind_of_row_runs_with_a_rank_to_spare(self) -> None:
        result = compare("-np", 3, "--vary", "pml", "ob1", "--rounds", 1, "--timeout", 600,
                         "--rows", "all", "latency:0")
        self.assertEqual(result.status, 0, result)
        self.assertEqual(len({row["kind"] for row in csv_rows() if float(row["median"]) > 0}), 21)

    def test_with_nothing_said_it_takes_the_plugins_that_can_run(self) -> None:
        result = compare("--mca", "btl", "self,sm,tcp", "--mca", "btl_tcp_if_include", "absent0", "--rounds", 1,
                         "--rows", "barrier")
        self.assertEqual([variant["name"] for variant in results()["variants"]],
                         [f"pml={pml} btl=self,sm" for pml in ("ob1", "dr", "uniq")])
        self.assertIn("Leaving out pml=ob1 btl=self,tcp", result.errors)

    def test_another_library_gets_the_benchmark_compiled(self) -> None:
        result = compare("--mpi", "other", f'"{MPICC}"', f'"{MPIEXEC}" --mca pml uniq', "--mpi", "bad", "false", "true",
                         "--rounds", 1, "--rows", "latency:8")
        self.assertRegex(result.output, r"bad +failed: its compiler ended with status 1")
        self.assertRegex(result.output, r"weft is [\d.]+x as fast in the geometric mean")
        self.assertEqual([len(variant["runs"]) for variant in results()["variants"]], [1, 1, 0])
        self.assertEqual(list(Path("out").glob("build*")), [])

    def test_runs_at_an_unusual_distance_are_made_up_for(self) -> None:
        Path("launcher").write_text("echo >>jobs; case $(wc -l <jobs) in 3|4) t=5;; *) t=1;; esac\n"
                                    "echo seconds barrier 0 $t; echo distance $t\n")
        compare("--mpi", "moving", "true", "sh launcher", "--mca", "pml", "absent", "--rounds", 6, "--rows", "barrier")
        moving = results()["variants"][1]
        self.assertEqual([each["values"] for each in moving["runs"]], [[1]] * 6)
        self.assertEqual([each["round"] for each in moving["set_aside"]], [2, 3])

    def test_a_baseline_from_another_distance_is_refused(self) -> None:
        def compare_at(distance: int, *words: Word) -> Result:
            Path("launcher").write_text(f"echo seconds barrier 0 {distance}; echo distance {distance}\n")
            return compare("--mpi", "m", "true", "sh launcher", "--mca", "pml", "absent", "--rows", "barrier", *words)

        compare_at(1)
        shutil.copy("out/results.json", "old.json")
        self.assert_ended(compare_at(5, "--baseline", "old.json"), 1, "1 s apart for the baseline and are 5 s apart")

    def test_a_wrong_byte_ends_the_benchmark(self) -> None:
        sources = (WEFT.parent.parent / "share/weft/benchmark").glob("*.c")
        succeed(MPICC, "-pthread", *sources, HERE / "corrupting.c", "-o", "damaged")
        for kernel in ("latency", "allocated", "column", "stream", "threads", "halo", "allreduce"):
            with self.subTest(kernel):
                self.assert_ended(run(MPIEXEC, "-n", 2, "./damaged", kernel, 8192), 1, "wrong (payload|sum)")


class Programs(Case):
    def test_a_program_is_timed_under_each_file(self) -> None:
        Path("a.yaml").write_text("pml: uniq\n")
        Path("b.yaml").write_text("pml: dr\nbtl: [self, sm]\n")
        self.assertEqual(compare("-n", 3, "a.yaml", "b.yaml", "--rounds", 1, "--", "./rank").status, 0)
        self.assertEqual([(row["variant"], row["kind"], row["note"]) for row in csv_rows()],
                         [("a.yaml", "time", "used pml/uniq over sm"), ("b.yaml", "time", "used pml/dr over sm")])

    def test_the_winner_follows_the_direction_and_equals_tie(self) -> None:
        lists = ["--vary", FIGURE, "100", "101", "200"]
        self.assertIn(f"Winner: a tie of {FIGURE}=100 | {FIGURE}=101\n", compare(*lists, *PRINT_FIGURE).output)
        self.assertIn(f"Winner: {FIGURE}=200\n", compare(*lists, "--higher-is-better", *PRINT_FIGURE).output)
        self.assertEqual([row["winner"] for row in csv_rows()], ["false", "false", "true"])

    def test_many_variants_are_printed_in_blocks(self) -> None:
        output = compare("--vary", FIGURE, *range(101, 109), "--rounds", 1, *PRINT_FIGURE).output
        self.assertIn("[1] [2] [3] [4] [5] [6] 101 102 103 104 105 106 [7] [8] 107 108", " ".join(output.split()))

    def test_the_figure_is_found_among_much_output_and_long_lines(self) -> None:
        script = "seq 50000; printf 'took 7 %0200000d took 8\\n' 0; seq 50000"
        compare("--vary", "pml", "ob1", "--rounds", 1, *PRINT_FIGURE[:-1], script)
        self.assertEqual(csv_rows()[0]["median"], "7")

    def test_a_variant_does_not_beat_itself_on_a_machine_that_drifts(self) -> None:
        drift = "echo >>runs; echo took $(wc -l <runs)"
        result = compare("--vary", "pml", "ob1", "ob1", *PRINT_FIGURE[:-1], drift)
        self.assertIn("Winner: no clear difference", result.output)
        self.assertNotIn("too few", result.output)
        values = [each["values"][0] for variant in results()["variants"] for each in variant["runs"]]
        self.assertEqual(sorted(values), list(range(3, 3 + len(values))), "the first two runs only warm up")

    def test_the_order_is_shuffled_by_the_seed(self) -> None:
        def turns(seed: int) -> list[int]:
            compare("--vary", FIGURE, 1, 2, 3, "--seed", seed, *PRINT_FIGURE)
            return [each["turn"] for each in results()["variants"][0]["runs"]]

        first = turns(1)
        self.assertGreater(len(set(first)), 1)
        self.assertEqual(turns(1), first)
        self.assertNotEqual(turns(2), first)

    def test_variants_that_fail_give_reasons_and_the_rest_go_on(self) -> None:
        script = f"case $WEFT_MCA_{FIGURE} in 1) echo took 5;; 2) echo oops >&2; exit 9;; 3) exec sleep 999;; " \
                 "4) echo took nan;; esac"
        result = compare("--vary", FIGURE, 1, 2, 3, 4, 5, "many", "--rounds", 2, "--timeout", 5,
                         *PRINT_FIGURE[:-1], script)
        self.assertEqual(result.status, 0, result)
        notes = ["^used", "status 9: oops", "no end within 5 s", "printed 'nan'", "no line of its output", "many"]
        for row, note in zip(csv_rows(), notes, strict=True):
            self.assertRegex(row["note"], note)
        self.assertEqual(csv_rows()[0]["runs"], "2")
        self.assert_ended(compare("--vary", FIGURE, 2, *PRINT_FIGURE[:-1], script), 1, "every variant failed")

    def test_an_interrupt_keeps_what_was_measured(self) -> None:
        script = "echo >>count; [ $(wc -l <count) -lt 4 ] || { touch stuck; exec sleep 999; }; echo took 7"
        job = Job(WEFT, "compare", "--out", "out", "--force", "--vary", "pml", "ob1", *PRINT_FIGURE[:-1], script)
        deadline = time.monotonic() + PATIENCE
        while not Path("stuck").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        job.process.send_signal(signal.SIGINT)
        self.assertEqual(job.end().status, 130)
        self.assertTrue(results()["interrupted"])
        self.assertEqual([(row["median"], row["runs"]) for row in csv_rows()], [("7", "2")])

    def test_earlier_results_are_not_overwritten_unasked(self) -> None:
        compare(config("a.yaml", 5), "--rounds", 1, *PRINT_FIGURE)
        before = results()
        self.assert_ended(run(WEFT, "compare", "--out", "out", "a.yaml", *PRINT_FIGURE), 1, "exists.*--force")
        self.assertEqual(results(), before)

    def test_a_baseline_catches_only_regressions(self) -> None:
        compare(config("a.yaml", 100), *PRINT_FIGURE)
        shutil.copy("out/results.json", "old.json")
        for figure, status, text in ((101, 0, "No regression"), (50, 0, "No regression"), (-1, 3, "now fails"),
                                     (110, 3, "Regression: a.yaml, metric: from 100 to 110")):
            result = compare(config("a.yaml", figure), "--baseline", "old.json", *PRINT_FIGURE)
            self.assertEqual(result.status, status, result)
            self.assertIn(text, result.output)
        self.assert_ended(compare("a.yaml", "--baseline", "old.json", "--rounds", 2, *PRINT_FIGURE), 1, "too few")
        self.assert_ended(compare(config("b.yaml", 1), "--baseline", "old.json", *PRINT_FIGURE), 1, "has no figure")
        for content, reason in (('{"format": "weft-compare", "version": 2}', "version 2"), ("{", "parse error"),
                                ("[" * 100000, "nested too deeply")):
            Path("old.json").write_text(content)
            self.assert_ended(compare("a.yaml", "--baseline", "old.json", *PRINT_FIGURE), 1, reason)

    def test_mistakes_are_named(self) -> None:
        many = [str(number) for number in range(1, 20)]
        for words, reason in (
            (["--vary", "pml"], "at least one value"),
            (["--vary", "pml", "dr", "--mca", "PML", "ob1"], "given twice"),
            (["--vary", FIGURE, *many, "--vary", "btl_sm_priority", *many], "more than 256 variants"),
            (["--rows", "latancy"], "no row 'latancy'"),
            (["--rows", "latency:8,9G"], "'9G' is no size"),
            (["--metric", "(", "--", "true"], "not a regular expression"),
            (["--metric", "x"], "needs a program"),
            (["--bind-to", "moon"], "not 'moon'"),
            (["--mpi", "name", "mpicc"], "three words"),
            (["-n", "1"], "at least 2 ranks"),
        ):
            with self.subTest(words):
                self.assert_ended(compare(*words), 1, reason)


class Report(Case):
    def test_hostile_names_stay_text_in_the_csv(self) -> None:
        compare(*(config(name, 1) for name in HOSTILE), "--rounds", 1, *PRINT_FIGURE)
        self.assertEqual([row["variant"] for row in csv_rows()],
                         ["'" + name if name[0] in "=@" else name for name in HOSTILE])
        self.assertEqual([variant["name"] for variant in results()["variants"]], HOSTILE)
        self.assertFalse(Path("ran").exists())

    @unittest.skipUnless(shutil.which("chromium"), "needs chromium (./dev setup --all)")
    def test_a_browser_finds_plots_and_hostile_names_as_text(self) -> None:
        compare(*(config(name, 0) for name in HOSTILE), "<b>absent", "--rounds", 1, "--rows", "rate:8,64", "barrier")
        flags = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
                 "--disable-component-update --disable-sync --dump-dom").split()
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        page = succeed("chromium", *flags, f"--user-data-dir={self.folder}/profile",
                       (self.folder / "out/report.html").as_uri()).output
        tags = re.findall(r"<(\w+)", page)
        self.assertEqual({"script", "img", "link"} & set(tags), set())
        self.assertEqual((tags.count("svg"), tags.count("polyline")), (2, 2 * len(HOSTILE)))
        cells = [html.unescape(text) for text in re.findall(r"<td>([^<]*)</td>", page)]
        self.assertLessEqual({*HOSTILE, "<b>absent"}, set(cells))
        self.assertIn(">&lt;script&gt;</text>", page)


class Tune(Case):
    """The program is a real job, and then prints a time that depends on the settings."""

    def tune(self, rules: str, *words: Word) -> Result:
        Path("tuned.yaml").unlink(missing_ok=True)
        script = f"./rank; case $WEFT_MCA_pml/$WEFT_MCA_btl_sm_eager_limit in {rules} *) echo took 100;; esac"
        return succeed(WEFT, "tune", "--out", "tuned.yaml", "--rounds", 5, "--metric", r"took (\d+)", *words,
                       "--", "sh", "-c", script)

    def tuned(self, name: str) -> str:
        return succeed(WEFT, "info", "--config", "tuned.yaml", "--get", name).output.strip()

    def test_it_finds_the_protocol_and_then_the_threshold(self) -> None:
        result = self.tune("uniq/2MiB) echo took 40;; uniq/*) echo took 80;;", "--mca", "btl", "self,sm")
        self.assertIn("2.50x as fast", result.output)
        self.assertEqual([self.tuned(name) for name in ("pml", "btl", "btl_sm_eager_limit")],
                         ["uniq", "self,sm", "2097152"])
        self.assert_ended(run(WEFT, "tune", "--out", "tuned.yaml"), 1, "exists")

    def test_a_gain_that_fresh_runs_do_not_confirm_leaves_the_defaults(self) -> None:
        fades = "*/2MiB) echo >>lucky; [ $(wc -l <lucky) -le 12 ] && echo took 50 || echo took 100;;"
        result = self.tune(fades, "--mca", "pml", "uniq", "--mca", "btl", "self,sm")
        self.assertRegex(result.output, r"(?s)2MiB +2.00x, faster.*Confirming.*The defaults stand")
        self.assertFalse(Path("tuned.yaml").exists())

    def test_protection_is_never_traded(self) -> None:
        self.tune("ob1/*|uniq/*) echo took 1;; */2MiB) echo took 50;;", "--mca", "pml_dr_priority", 99)
        self.assertEqual([self.tuned(name) for name in ("pml", "pml_dr_priority", "btl", "btl_sm_eager_limit")],
                         ["", "99", "", "2097152"])


if __name__ == "__main__":
    unittest.main()
