"""What the declaration files say, as data."""

import enum
from dataclasses import dataclass, field


class DeclarationError(Exception):
    """A declaration that cannot be understood."""


class Abi(enum.Enum):
    STANDARD = "standard"
    MPICH = "mpich"


@dataclass(frozen=True)
class Kind:
    """How a parameter is spelt in C, and how it is checked and translated."""

    plain_type: str
    large_type: str
    before: str = "$raw"
    after: str = ""
    topic: str | None = None


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    links: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    name: str
    parameters: tuple[Parameter, ...]
    body: str
    words: frozenset[str]
    value_type: str | None
    place: str

    @property
    def supported(self) -> bool:
        return "unsupported" not in self.words

    @property
    def abis(self) -> list[Abi]:
        return [abi for abi in Abi if abi.value in self.words] or list(Abi)


@dataclass(frozen=True)
class Choice:
    name: str
    enumeration: str
    enumerators: dict[str, str]


@dataclass(frozen=True)
class Constant:
    name: str
    values: dict[Abi, str]
    meaning: str


@dataclass(frozen=True)
class ConstantGroup:
    c_type: str
    table: str | None
    constants: list[Constant]


@dataclass
class Topic:
    """One declaration file."""

    name: str
    title: str = ""
    includes: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    constant_groups: list[ConstantGroup] = field(default_factory=list)


@dataclass(frozen=True)
class Function:
    """A call in one of its widths."""

    call: Call
    name: str
    large: bool

    @property
    def profiled(self) -> bool:
        return self.name.startswith(("MPI_", "MPIX_"))


@dataclass
class Interface:
    topics: dict[str, Topic] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)

    def kind_of(self, parameter: Parameter) -> Kind:
        return self.kinds.get(parameter.kind) or Kind(*widths(parameter.kind))

    def c_type(self, parameter: Parameter, function: Function) -> str:
        kind = self.kind_of(parameter)
        return kind.large_type if function.large else kind.plain_type

    def c_parameters(self, function: Function, prefix: str = "") -> str:
        def spell(parameter: Parameter) -> str:
            c_type, name = self.c_type(parameter, function), prefix + parameter.name
            return c_type.replace("$", name) if "$" in c_type else f"{c_type} {name}"

        return ", ".join(map(spell, function.call.parameters)) or "void"

    def functions(self, topic: Topic, abi: Abi) -> list[Function]:
        calls = [call for call in topic.calls if abi in call.abis]
        declared = {call.name for call in calls}
        functions = []
        for call in calls:
            large = call.name.endswith("_c")
            functions.append(Function(call, call.name, large))
            two_widths = any(kind.plain_type != kind.large_type for kind in map(self.kind_of, call.parameters))
            if two_widths and not large and "single" not in call.words and f"{call.name}_c" not in declared:
                functions.append(Function(call, f"{call.name}_c", large=True))
        return functions


def widths(c_types: str) -> tuple[str, str]:
    """The plain and the large type in `A | B`, or `A` twice."""
    plain, _, large = (part.strip() for part in c_types.partition("|"))
    return plain, large or plain
