"""Derives the headers, the entry points and the support page from the declarations."""

import argparse
import sys
from pathlib import Path

import entries
import headers
import support_page
from model import Abi, DeclarationError
from parse import read_interface


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def generate(declarations: Path, output: Path) -> None:
    interface = read_interface(declarations)
    write_if_changed(output / "mpi-support.md", support_page.page(interface))
    for abi in Abi:
        folder = output / abi.value
        write_if_changed(folder / "mpi.h", headers.header(interface, abi, declarations, with_functions=True))
        write_if_changed(folder / "mpi_values.h", headers.header(interface, abi, declarations, with_functions=False))
        write_if_changed(folder / "mpi_tables.h", headers.tables(interface, abi))
        for topic in interface.topics.values():
            write_if_changed(folder / f"{topic.name}.cpp", entries.source(interface, topic, abi))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("declarations", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        generate(arguments.declarations, arguments.output)
    except DeclarationError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
