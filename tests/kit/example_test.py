"""Builds the example transport against an installed Weft, as its author would, and runs MPI programs over it."""

import os
import shutil
import unittest
from pathlib import Path

from support import HERE, PREFIX, Case, ring_lines, succeed

PROGRAMS = os.environ["MPI_PROGRAMS"].split(":")


class Example(Case):
    installed: Path

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.installed = cls.folder / "a prefix"
        succeed("cmake", "--install", PREFIX, "--prefix", cls.folder / "first")
        Path("first").rename(cls.installed)

    def build(self, compiler: str) -> Path:
        succeed("cmake", "-S", self.installed / "share/weft/example", "-B", compiler,
                f"-DCMAKE_PREFIX_PATH={self.installed}", f"-DCMAKE_CXX_COMPILER={compiler}")
        succeed("cmake", "--build", compiler)
        plugin = self.folder / compiler / "btl_unix.so"
        self.assertIn(" 0 broken", succeed(self.installed / "bin/weft", "check", plugin).output)
        run_path = succeed("readelf", "--dynamic", plugin).output
        self.assertIn(f"[{self.installed}/lib]", run_path, "an empty entry would search the working directory")
        return plugin

    def test_named_in_plugin_path_it_carries_each_pml_and_abi(self) -> None:
        settings = ["--mca", "plugin_path", self.build("c++").parent, "--mca", "btl", "self,unix"]
        for pml in ("ob1", "uniq", "dr"):
            for program in PROGRAMS:
                with self.subTest(pml=pml, program=program):
                    succeed(self.installed / "bin/mpiexec", *settings, "--mca", "pml", pml, "-n", 2, program)

    @unittest.skipUnless(shutil.which("clang++"), "needs clang")
    def test_built_by_clang_and_copied_in_it_is_listed_and_competes(self) -> None:
        copy = shutil.copy(self.build("clang++"), self.installed / "lib/weft")
        self.addCleanup(os.remove, copy)
        self.assertIn("btl_unix_fragment_size", succeed(self.installed / "bin/weft", "info").output)
        succeed(self.installed / "bin/mpicc", "-o", "ring", HERE / "rank.c")
        for priority, wins in ((1, False), (1000, True)):
            result = succeed(self.installed / "bin/mpiexec", "--explain", "--mca", "btl_unix_priority", priority,
                             "-n", 2, "./ring")
            self.assertEqual(result.lines, ring_lines(2, 2))
            self.assertEqual(": unix" in result.errors, wins, result.errors)


if __name__ == "__main__":
    unittest.main()
