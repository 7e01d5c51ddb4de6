"""Reads the declaration files. Their syntax is described in ../README.md."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from model import (
    Abi,
    Call,
    Choice,
    Constant,
    ConstantGroup,
    DeclarationError,
    Interface,
    Kind,
    Parameter,
    Topic,
    widths,
)

WORDS = {"collective", "hot", "query", "single", "unsupported", *(abi.value for abi in Abi)}
C_TYPE = re.compile(r"(const |unsigned )*(void|char|int|long|double|MPIX?_\w+)\b.*")


def read_interface(folder: Path) -> Interface:
    interface = Interface()
    for path in sorted(folder.glob("*.api")):
        topic = interface.topics[path.stem] = Topic(path.stem)
        for number, head, rest in statements(path.read_text(encoding="utf-8")):
            place = f"{path}:{number}"
            try:
                read_statement(interface, topic, head, rest, place)
            except DeclarationError as error:
                raise DeclarationError(f"{place}: {error}") from None
    check(interface)
    return interface


def statements(text: str) -> list[tuple[int, str, list[str]]]:
    """Each unindented line with its number and the indented lines under it."""
    found: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if line[0].isspace() and found:
            found[-1][2].append(line.strip())
        else:
            found.append((number, line.strip(), []))
    return found


def read_statement(interface: Interface, topic: Topic, head: str, rest: list[str], place: str) -> None:
    def add_kind(name: str, kind: Kind) -> None:
        if interface.kinds.setdefault(name, kind) is not kind:
            raise DeclarationError(f"the kind {name} is also declared in {interface.kinds[name].topic}.api")

    keyword, _, argument = head.partition(" ")
    name, _, detail = (part.strip() for part in argument.partition(": "))
    if keyword == "title":
        topic.title = argument
    elif keyword == "include":
        topic.includes.append(argument)
    elif keyword == "kind":
        steps = pairs(rest)
        if not steps.keys() <= {"in", "out"}:
            raise DeclarationError("the lines of a kind begin with `in` or `out`")
        add_kind(name, Kind(*widths(detail), steps.get("in", "$raw"), steps.get("out", ""), topic.name))
    elif keyword == "choice":
        topic.choices.append(Choice(name, detail, pairs(rest)))
        add_kind(name, Kind("int", "int", f"from_abi({name}_choices, $raw, $name)", "", topic.name))
        store = f"*$raw = to_abi({name}_choices, $value)"
        add_kind(f"{name}_out", Kind("int*", "int*", f"output<{detail}>($raw, $name)", store, topic.name))
    elif keyword == "constants":
        c_type, _, table = argument.partition(" as ")
        topic.constant_groups.append(ConstantGroup(c_type, table or None, [read_constant(row) for row in rest]))
    else:
        call = read_call(" ".join([head, *rest]), place)
        topic.calls.extend(forms_of_collective(call) if "collective" in call.words else [call])


def pairs(rows: list[str]) -> dict[str, str]:
    return {key: value.strip() for key, _, value in (row.partition(" ") for row in rows)}


def read_constant(row: str) -> Constant:
    match = re.fullmatch(r"(\w+) +(\S+)(?: +(\S+))?(?: +(.+))?", row)
    if not match:
        raise DeclarationError(f"expected a name and its values, not `{row}`")
    values = {Abi.STANDARD: match[2], Abi.MPICH: match[3] or match[2]}
    return Constant(match[1], {abi: value for abi, value in values.items() if value != "-"}, match[4] or "")


def read_call(text: str, place: str) -> Call:
    opening = text.find("(")
    closing = next((at for at, character in outermost(text) if character == ")"), None)
    tail = re.fullmatch(r"(?:: *(.+?))?(?: *-> *(.+))?", text[(closing or 0) + 1 :])
    if opening < 1 or closing is None or not tail:
        raise DeclarationError("expected `Name(parameters)`, then `: TYPE` or `-> body` if any")
    *words, name = text[:opening].split()
    if unknown := set(words) - WORDS:
        raise DeclarationError(f"unknown word {min(unknown)}")
    parameters = tuple(map(read_parameter, split(text[opening + 1 : closing])))
    function = re.sub(r"^MPI[A-Z]?_|_c$", "", name).lower()
    body = tail[2] or f"api::{function}({', '.join(parameter.name for parameter in parameters)})"
    return Call(name if name.startswith("MPI") else f"MPI_{name}", parameters, body, frozenset(words), tail[1], place)


def forms_of_collective(call: Call) -> list[Call]:
    """The blocking, nonblocking and persistent calls, from a declaration whose body is a collective::Call."""

    def with_request(name: str, request: str, *extra: str) -> Call:
        parameters = (*call.parameters, *map(read_parameter, (*extra, "request_out request")))
        return replace(call, name=name, parameters=parameters, body=f"request = {request}")

    persistent = with_request(f"{call.name}_init", f"&comm.collectives.prepare({call.body})", "info")
    return [
        replace(call, body=f"comm.collectives.run({call.body})"),
        with_request(f"MPI_I{call.name.removeprefix('MPI_').lower()}", f"comm.collectives.start({call.body})"),
        replace(persistent, words=call.words - {"hot"}),
    ]


def read_parameter(text: str) -> Parameter:
    match = re.fullmatch(r"(?:(\w+)\((.*)\) +|(.+) +)?(\w+)", text)
    if not match:
        raise DeclarationError(f"expected `kind name`, not `{text}`")
    return Parameter(match[4], match[1] or match[3] or match[4], tuple(split(match[2] or "")))


def outermost(text: str) -> Iterator[tuple[int, str]]:
    """The characters outside all brackets, and the brackets that lead back there, with their positions."""
    depth = 0
    for at, character in enumerate(text):
        depth += (character in "({") - (character in ")}")
        if depth == 0:
            yield at, character


def split(text: str) -> list[str]:
    commas = [at for at, character in outermost(text) if character == ","]
    parts = [text[start + 1 : end].strip() for start, end in zip([-1, *commas], [*commas, len(text)], strict=True)]
    return parts if text.strip() else []


def check(interface: Interface) -> None:
    seen: dict[tuple[str, Abi], Call] = {}
    for call in (call for topic in interface.topics.values() for call in topic.calls):
        for abi in call.abis:
            if (first := seen.setdefault((call.name, abi), call)) is not call:
                raise DeclarationError(f"{call.place}: {call.name} is also declared at {first.place}")
        for parameter in call.parameters:
            if parameter.kind not in interface.kinds and not C_TYPE.fullmatch(parameter.kind):
                raise DeclarationError(f"{call.place}: {parameter.kind} is neither a kind nor a C type")
