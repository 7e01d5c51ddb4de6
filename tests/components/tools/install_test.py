"""The packages, unpacked where the build never was, and the ways in which build systems find an MPI."""

import os
import shlex
import shutil
import unittest
from pathlib import Path

from support import HERE, PREFIX, Case, ring_lines, succeed

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(User C CXX)
find_package(MPI 5.0 REQUIRED)
add_executable(rank ../rank.c)
target_link_libraries(rank MPI::MPI_C)
"""
AUTOCONF_PROJECT = """
AC_INIT([user], [1])
AC_PROG_CC
AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([no mpi.h])])
AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([no MPI_Init])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
"""


class Installed(Case):
    prefix: Path

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        shutil.copy(HERE / "rank.c", ".")
        succeed("cpack", "--config", PREFIX / "CPackConfig.cmake", "-B", cls.folder / "packages")
        cls.prefix = cls.folder / "moved here"
        cls.prefix.mkdir()
        succeed("tar", "-xf", *Path("packages").glob("*.tar.gz"), "--strip-components=1", "-C", cls.prefix)

    def assert_runs(self, program: str, prefix: Path | None = None) -> None:
        prefix = prefix or self.prefix
        self.assertIn(f"{prefix}/lib/", succeed("ldd", program).output.replace("/pkgconfig/../../lib", ""))
        self.assertNotIn(str(PREFIX), succeed("ldd", program).output)
        self.assertEqual(succeed(program, env={}).lines, ring_lines(1, 1))
        result = succeed(prefix / "bin/mpiexec", "-n", 2, program)
        self.assertEqual((result.lines, result.errors), (ring_lines(2, 2), ""))

    def test_the_wrappers_work_from_a_moved_prefix_and_through_a_link(self) -> None:
        os.symlink(self.prefix / "bin/mpicc", "linked")
        self.assertEqual(succeed("./linked", "-c", "rank.c").errors, "")
        succeed("./linked", "-o", "from_c", "rank.o")
        self.assert_runs("./from_c")
        succeed(self.prefix / "bin/mpicxx", "-x", "c++", "rank.c", "-o", "from_cxx")
        self.assert_runs("./from_cxx")

    def test_the_command_that_is_shown_is_one_that_a_shell_can_run(self) -> None:
        shown = succeed(self.prefix / "bin/mpicc", "-show", "rank.c", "-o", "a $b 'c' \"d\"").output
        succeed("sh", "-c", shown)
        self.assert_runs("./a $b 'c' \"d\"")
        self.assertNotIn("-lmpi_abi", succeed(self.prefix / "bin/mpicc", "-compile-info").output)

    def test_cmake_finds_it(self) -> None:
        Path("cmake").mkdir()
        Path("cmake/CMakeLists.txt").write_text(CMAKE_PROJECT)
        succeed("cmake", "-S", "cmake", "-B", "cmake/build", f"-DMPI_HOME={self.prefix}")
        succeed("cmake", "--build", "cmake/build")
        self.assert_runs("cmake/build/rank")

    def test_pkg_config_finds_it(self) -> None:
        search_path = f"PKG_CONFIG_PATH={self.prefix}/lib/pkgconfig"
        flags = succeed("env", search_path, "pkg-config", "--cflags", "--libs", "weft")
        succeed("cc", "rank.c", "-o", "from_pkg_config", *shlex.split(flags.output))
        self.assert_runs("./from_pkg_config")

    def test_autoconf_takes_the_wrapper(self) -> None:
        Path("configure.ac").write_text(AUTOCONF_PROJECT)
        Path("Makefile.in").write_text("from_autoconf: rank.c\n\t@CC@ @CFLAGS@ rank.c -o $@\n")
        path = f"PATH={self.prefix}/bin:{os.environ['PATH']}"
        succeed("env", path, "sh", "-ec", "autoconf; ./configure CC=mpicc; make")
        self.assert_runs("./from_autoconf")

    def test_the_deb_keeps_to_its_own_folder(self) -> None:
        (package,) = Path("packages").glob("*.deb")
        self.assertIn("libyaml-cpp", succeed("dpkg-deb", "--field", package, "Depends").output)
        succeed("dpkg-deb", "--raw-extract", package, "root")
        self.assertEqual(sorted(map(str, Path("root").glob("*/*"))),
                         ["root/DEBIAN/conffiles", "root/DEBIAN/control", "root/DEBIAN/md5sums", "root/opt/weft"])
        self.assertEqual(Path("root/DEBIAN/conffiles").read_text().split(),
                         [f"/{file.relative_to('root')}" for file in Path("root/opt/weft/etc").rglob("*.yaml")])
        prefix = self.folder / "root/opt/weft"
        succeed(prefix / "bin/mpicc", "rank.c", "-o", "from_deb")
        self.assert_runs("./from_deb", prefix)


if __name__ == "__main__":
    unittest.main()
