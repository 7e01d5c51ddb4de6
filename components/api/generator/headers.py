"""Writes mpi.h, and the headers that the library itself is compiled against."""

from pathlib import Path

from model import Abi, ConstantGroup, Interface, Topic

DESCRIPTIONS = {Abi.STANDARD: "the standard ABI of MPI 5.0", Abi.MPICH: "the MPICH ABI"}

FRAME = """\
/* Weft's MPI interface, in {description}. Generated from the declarations: do not edit. */
#ifndef WEFT_MPI_H
#define WEFT_MPI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{contents}

#ifdef __cplusplus
}}
#endif

#endif
"""


def header(interface: Interface, abi: Abi, folder: Path, *, with_functions: bool) -> str:
    """The library leaves the functions out, so that declaring one recompiles only its topic."""
    parts = [(folder / name).read_text(encoding="utf-8").strip() for name in (f"{abi.value}.h", "callbacks.h")]
    parts += [definitions(group, abi) for group in constant_groups(interface)]
    if with_functions:
        parts += [prototypes(interface, topic, abi) for topic in interface.topics.values()]
    return FRAME.format(description=DESCRIPTIONS[abi], contents="\n\n".join(filter(None, parts)))


def tables(interface: Interface, abi: Abi) -> str:
    """The groups of constants that have a name, as arrays of Named."""

    def table(group: ConstantGroup) -> str:
        present = [each for each in group.constants if abi in each.values]
        rows = "".join(f'    {{{each.name}, "{each.name}", "{each.meaning}"}},\n' for each in present)
        return f"const Named<{group.c_type}> {group.table}[] = {{\n{rows}}};\n"

    arrays = "\n".join(table(group) for group in constant_groups(interface) if group.table)
    return f"#pragma once\n\n#include <weft/api/abi/values.hpp>\n\nnamespace weft::api {{\n\n{arrays}\n}}\n"


def constant_groups(interface: Interface) -> list[ConstantGroup]:
    return [group for topic in interface.topics.values() for group in topic.constant_groups]


def definitions(group: ConstantGroup, abi: Abi) -> str:
    def typed(value: str) -> str:
        if group.c_type != "int":
            return f"(({group.c_type}){value})"
        return f"({value})" if value.startswith("-") else value

    return "\n".join(f"#define {each.name} {typed(each.values[abi])}" for each in group.constants if abi in each.values)


def prototypes(interface: Interface, topic: Topic, abi: Abi) -> str:
    lines = [
        f"{function.call.value_type or 'int'} {prefix}{function.name}({interface.c_parameters(function)});"
        for function in interface.functions(topic, abi)
        if function.profiled
        for prefix in ("", "P")
    ]
    return "\n".join([f"/* {topic.title} */", *lines]) if lines else ""
