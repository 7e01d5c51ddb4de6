"""Runs `weft info` as a user would, from a copy of the prefix that has been moved."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILT = Path(os.environ["WEFT_PREFIX"])


class Info(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.scratch)
        self.prefix = self.scratch / "moved prefix"
        for part in ("bin/weft", "lib/libweft.so", "etc/weft/weft.yaml"):
            (self.prefix / part).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(BUILT / part, self.prefix / part)
        shutil.copytree(BUILT / "lib/weft", self.prefix / "lib/weft")

    def run_weft(self, *words: str | Path) -> subprocess.CompletedProcess[str]:
        command = [self.prefix / "bin/weft", *words]
        environment = {"HOME": str(self.scratch)}
        return subprocess.run(command, env=environment, cwd=self.scratch, capture_output=True, text=True, check=False)

    def info(self, *words: str | Path) -> str:
        result = self.run_weft("info", *words)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def parameters(self, *words: str | Path) -> dict[str, Any]:
        return dict(json.loads(self.info("--json", *words))["parameters"])

    def write(self, path: Path, text: str) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def test_has_help_and_version(self) -> None:
        self.assertIn("info", self.run_weft("--help").stdout)
        self.assertRegex(self.run_weft("--version").stdout, r"^weft \d+\.\d+\.\d+\n$")
        self.assertEqual(self.run_weft("info", "--json", "--yaml").returncode, 2)

    def test_gets_one_value_with_sizes_in_bytes(self) -> None:
        self.assertEqual(self.info("--get", "BTL_sm_eager_limit", "--mca", "btl_sm_eager_limit", "256K"), "262144\n")

    def test_names_a_mistake_and_prints_nothing_else(self) -> None:
        result = self.run_weft("info", "--get", "btl_sm_eager_limt")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("did you mean btl_sm_eager_limit?", result.stderr)

    def test_reads_the_site_file_then_the_users_and_not_the_working_directory(self) -> None:
        self.write(self.scratch / "weft.yaml", "never: read")
        site = self.write(self.prefix / "etc/weft/weft.yaml", "btl_sm_priority: 1\nbtl_self_priority: 1\n")
        user = self.write(self.scratch / ".config/weft/weft.yaml", "btl_sm_priority: 2\n")
        listing = self.info()
        self.assertIn(f"btl_self_priority = 1  ({site}:2)", listing)
        self.assertIn(f"btl_sm_priority = 2  ({user}:1)", listing)

    def test_lists_a_plugin_only_while_its_file_is_found(self) -> None:
        self.assertIn("btl/sm", self.info())
        (self.scratch / "extra").mkdir()
        shutil.move(self.prefix / "lib/weft/btl_sm.so", self.scratch / "extra")
        self.assertNotIn("btl/sm", self.info())
        self.assertIn("no btl plugin named 'sm'", self.run_weft("info", "--mca", "btl", "sm").stderr)
        self.assertIn("extra/btl_sm.so", self.info("--mca", "plugin_path", "extra"))

    def test_writes_yaml_that_reads_back_the_same(self) -> None:
        folders = ["a: b", 'c, "d"', "# e", "f\u00a0\u00e9"]
        for name in folders:
            (self.scratch / name).mkdir()
        settings = {"plugin_path": folders, "btl": "^self", "btl_sm_eager_limit": "0.5M", "log_level": "off"}
        first = self.write(self.scratch / "first.yaml", json.dumps(settings))
        second = self.write(self.scratch / "elsewhere/second.yaml", self.info("--yaml", "--config", first))

        def meaning(config: Path) -> dict[str, Any]:
            found = self.parameters("--config", config)
            return {name: (it["value"], it["source"] == "default") for name, it in found.items()}

        self.assertEqual(meaning(second), meaning(first))
        self.assertEqual(meaning(second)["plugin_path"], ([str(self.scratch / name) for name in folders], False))

    def test_accepts_the_site_file_with_its_examples_uncommented(self) -> None:
        examples = (ROOT / "config/weft.yaml").read_text(encoding="utf-8").split("\n\n", 1)[1]
        text = "".join(line.removeprefix("# ") for line in examples.splitlines(True))
        config = self.write(self.scratch / "site.yaml", text.replace("/opt/weft-plugins", "."))
        self.assertEqual(self.info("--config", config, "--get", "btl_sm_eager_limit"), "262144\n")

    def test_accepts_the_files_in_the_manual(self) -> None:
        (self.scratch / "my-plugins").mkdir()
        page = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
        limits = [
            self.info("--config", self.write(self.scratch / "job.yaml", text), "--get", "btl_tcp_eager_limit")
            for text in re.findall(r"```yaml(.*?)```", page, re.DOTALL)
        ]
        self.assertEqual(limits, ["2097152\n", "262144\n"])

    def test_accepts_every_example(self) -> None:
        in_tree = [(folder.parent.name, folder.name) for folder in ROOT.glob("plugins/*/*/")]
        unbuilt = [(kind, name) for kind, name in in_tree if not (BUILT / f"lib/weft/{kind}_{name}.so").exists()]
        for example in sorted(set(ROOT.glob("config/*.yaml")) - {ROOT / "config/weft.yaml"}):
            with self.subTest(example.name):
                complaint = self.run_weft("info", "--config", example).stderr
                if any(f"'{k}_{n}_" in complaint or f"no {k} plugin named '{n}'" in complaint for k, n in unbuilt):
                    self.skipTest("it needs a plugin that was not built")
                sources = [it["source"] for it in self.parameters("--config", example).values()]
                self.assertTrue(any(source.startswith(str(example)) for source in sources))


if __name__ == "__main__":
    unittest.main()
