"""Writes the entry points of one topic."""

import graphlib
import re

from model import Abi, Choice, DeclarationError, Function, Interface, Parameter, Topic

CHECKED = """\
[[gnu::{heat}]] int {symbol}({parameters}) try {{
{statements}
  return MPI_SUCCESS;
}} catch (...) {{
  return {report};
}}"""
VALUED = "{value_type} {symbol}({parameters}) {{ return {body}; }}"
UNSUPPORTED = '[[gnu::cold]] int {symbol}({parameters}) {{ return report_unsupported("{name}", {comm}); }}'
TWIN = '[[gnu::weak, gnu::alias("{symbol}")]] decltype({symbol}) {name};'


def source(interface: Interface, topic: Topic, abi: Abi) -> str:
    functions = interface.functions(topic, abi)
    if not functions:
        return ""
    checked = [function.call for function in functions if function.call.supported and not function.call.value_type]
    # A kind brings along the headers and the choices of the topic that declares it.
    lenders = {interface.kind_of(parameter).topic for call in checked for parameter in call.parameters}
    topics = [other for other in interface.topics.values() if other is topic or other.name in lenders]
    includes = [f"<weft/api/abi/{'arguments' if checked else 'errors'}.hpp>"]
    includes += [include for other in topics for include in other.includes]
    return "\n\n".join(
        [
            "\n".join(f"#include {include}" for include in dict.fromkeys(includes)),
            "namespace weft::api {",
            *(choice_table(choice) for other in topics for choice in other.choices),
            'extern "C" {',
            *(entry(interface, function) for function in functions),
            '}  // extern "C"\n}  // namespace weft::api\n',
        ]
    )


def choice_table(choice: Choice) -> str:
    rows = "".join(
        f"#ifdef {constant}\n    {{{constant}, {choice.enumeration}::{enumerator}}},\n#endif\n"
        for constant, enumerator in choice.enumerators.items()
    )
    return f"[[maybe_unused]] constexpr Choice<{choice.enumeration}> {choice.name}_choices[] = {{\n{rows}}};"


def entry(interface: Interface, function: Function) -> str:
    call = function.call
    template = VALUED if call.value_type else CHECKED if call.supported else UNSUPPORTED
    return (f"{template}\n{TWIN}" if function.profiled else template).format(
        name=function.name,
        symbol=f"P{function.name}" if function.profiled else function.name,
        parameters=interface.c_parameters(function, "" if call.value_type else "raw_"),
        value_type=call.value_type,
        body=call.body,
        comm=communicator(interface, function),
        report=report(interface, function),
        heat="hot, gnu::aligned(64)" if call.words & {"hot", "query"} else "cold",
        statements="\n".join(f"  {each};" for each in statements(interface, function)) if template is CHECKED else "",
    )


def report(interface: Interface, function: Function) -> str:
    """The expression that hands the exception in flight to the right error handler."""
    for parameter in function.call.parameters:
        if parameter.kind == "own_errhandler":
            return f'report_exception_to("{function.name}", raw_{parameter.name})'
    return f'report_exception("{function.name}", {communicator(interface, function)})'


def communicator(interface: Interface, function: Function) -> str:
    """The expression for the communicator whose handler has the call's errors."""
    for parameter in function.call.parameters:
        raw = f"raw_{parameter.name}"
        if interface.c_type(parameter, function) == "MPI_Comm":
            return raw
        if parameter.kind == "comm_freed":
            return f"{raw} != nullptr ? *{raw} : MPI_COMM_NULL"
    return "MPI_COMM_NULL"


def statements(interface: Interface, function: Function) -> list[str]:
    def expand(text: str, parameter: Parameter) -> str:
        values = {"raw": f"raw_{parameter.name}", "name": f'"{parameter.name}"', "value": parameter.name}
        values |= {str(number): link for number, link in enumerate(parameter.links, 1)}
        if missing := set(re.findall(r"\$(\w+)", text)) - values.keys():
            raise DeclarationError(f"{function.call.place}: {parameter.name} gives its kind no ${min(missing)}")
        return re.sub(r"\$(\w+)", lambda match: values[match[1]], text)

    parameters = function.call.parameters
    before = {each.name: expand(interface.kind_of(each).before, each) for each in parameters}
    after = [expand(interface.kind_of(each).after, each) for each in parameters]
    return [
        *locking(function),
        *(f"[[maybe_unused]] auto&& {name} = {before[name]}" for name in translation_order(before, function)),
        function.call.body,
        *filter(None, after),
    ]


def locking(function: Function) -> list[str]:
    if "query" in function.call.words:
        return []
    guard = "progress::Guard" if "hot" in function.call.words else "CompactGuard"
    return [f"const {guard} engine_lock", f'progress::name_call("{function.name}")']


def translation_order(expressions: dict[str, str], function: Function) -> list[str]:
    """Puts each parameter after those that its expression uses as variables."""
    variable = re.compile(r'(?<![\w.:">])\w+\b(?!::|\()')
    uses = {name: [it for it in variable.findall(text) if it in expressions] for name, text in expressions.items()}
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        raise DeclarationError(f"{function.call.place}: {' and '.join(error.args[1][1:])} need each other") from None
