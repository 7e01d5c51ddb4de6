"""Writes docs/parameters.md from `weft info --json`, or checks that it is up to date."""

import argparse
import difflib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
PAGE = ROOT / "docs/parameters.md"
BUILT_IN = "Built in"
INTRODUCTION = """# Parameters

Every parameter, as its code declares it. [Configuration](configuration.md) says how to set them. One marked † must
be equal on all ranks. This page is generated: build the target `parameter-reference` to rewrite it.
"""


def cell(text: str) -> str:
    return re.sub(r"([|<])", r"\\\1", " ".join(text.split()))


def table(parameters: dict[str, Any], plugin: str) -> str:
    rows = ["| Name | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, it in parameters.items():
        if it["plugin"] == plugin:
            mark = " †" if it["must_match"] else ""
            kind = f"{it['type']}: {it['range']}" if it["range"] else it["type"]
            default = f"`{it['default']}`" if it["default"] else ""
            rows.append(f"| `{name}`{mark} | {cell(kind)} | {cell(default)} | {cell(it['help'])} |")
    return "\n".join(rows)


def generate(weft: str, old_page: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("WEFT_")}
    environment["XDG_CONFIG_HOME"] = os.devnull
    info = json.loads(subprocess.check_output([weft, "info", "--json"], env=environment))

    # A plugin that is in the tree but was not built keeps the section that it has.
    pieces = re.split(r"^## (.*)\n", old_page, flags=re.MULTILINE)
    old_sections = zip(pieces[1::2], pieces[2::2], strict=True)
    sections = {title: body.strip() for title, body in old_sections if (ROOT / "plugins" / title).is_dir()}
    sections[BUILT_IN] = table(info["parameters"], "")
    for plugin in info["plugins"]:
        title = f"{plugin['kind']}/{plugin['name']}"
        note = " It runs only when named." if plugin["only_when_named"] else ""
        sections[title] = f"{plugin['summary'].rstrip('.')}.{note}\n\n{table(info['parameters'], title)}"
    return INTRODUCTION + "".join(f"\n## {title}\n\n{body}\n" for title, body in sorted(sections.items()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weft", help="the weft program")
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if the page is stale")
    arguments = parser.parse_args()

    old = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
    new = generate(arguments.weft, old)
    if not arguments.check:
        PAGE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.stderr.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), "page", "code", n=0))
        print(f"{PAGE} is stale: build the target parameter-reference", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
