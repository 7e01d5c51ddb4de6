"""Writes the manual's list of what is and is not there."""

import textwrap

from model import Abi, Call, Interface, Topic

INTRODUCTION = """\
# Which MPI calls work

Weft exports every function of MPI 5.0 in both ABIs, each with its `PMPI_` twin, so any program links and loads.
A call listed under "Not supported" raises `MPI_ERR_UNSUPPORTED_OPERATION` with its name, which by default ends the job.

Names are given without `MPI_`. `(_c)` marks a call that also has its large-count form, and † one that is only in the
MPICH ABI. This page is generated from `components/api/declarations`; the build target `mpi_support` rewrites it.
"""


def page(interface: Interface) -> str:
    parts = [INTRODUCTION]
    for heading, supported in (("Supported", True), ("Not supported", False)):
        parts.append(f"## {heading}\n")
        sections: dict[str, list[str]] = {}
        for topic in interface.topics.values():
            sections.setdefault(topic.title, []).extend(labels(interface, topic, supported=supported))
        for title, names in sorted(sections.items()):
            if names:
                parts.append(f"### {title}\n\n{textwrap.fill(', '.join(sorted(names)), 120)}\n")
    return "\n".join(parts)


def labels(interface: Interface, topic: Topic, *, supported: bool) -> list[str]:
    standard, mpich = ({function.name for function in interface.functions(topic, abi)} for abi in Abi)

    def label(call: Call) -> str:
        large = "(_c)" if f"{call.name}_c" in standard | mpich else ""
        return f"`{call.name.removeprefix('MPI_')}{large}`{'' if call.name in standard else '†'}"

    return list({label(call) for call in topic.calls if call.supported == supported and not call.name.endswith("_c")})
