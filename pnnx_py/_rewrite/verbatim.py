"""pnnx's own pattern graphs, as `match` and `replace` blocks."""

import warnings
from typing import Any

from .._errors import suggestion
from .._ir.graph import INPUT, OUTPUT
from .._ir.schema import SCHEMAS, as_tuple, find_schema
from .._ir.text.lines import CONSTANT, MAGIC, Line, LineError, read_lines, read_tensor_type, read_value
from .._language.expression import BUILDER, Compiler
from .._language.program import Step
from .._language.source import Clause, Text
from .._language.syntax import resolve_type
from .._language.values import Env
from .modules import IMPLIED, ModuleCall
from .pattern import IGNORED, Call, Capture, Constant, Items, Literal, Named, Optional, Pattern, Result, Term
from .terse import assemble, checked_call, literal


def is_verbatim(clause: Clause) -> bool:
    return MAGIC in clause.head.text + clause.body and [line.text for line in clause.lines[:1]] == [MAGIC]


def _read(clause: Clause) -> list[tuple[Text, Line]]:
    def at(number: int) -> Text:
        return clause.head._replace(line=number)

    try:
        lines, complaints = read_lines((text.line, text.text) for text in clause.lines)
    except LineError as error:
        raise at(error.line).error(str(error)) from error
    for complaint in complaints:
        warnings.warn(str(at(complaint.line).error(str(complaint))), stacklevel=1)
    return [(at(line.number), line) for line in lines]


def _parts(line: Line, type_: str) -> tuple[list[str], dict[str, str], dict[str, str], dict[str, str]]:
    """Positional inputs, named inputs, parameters and weights."""
    schema = find_schema(type_)
    named = {k[1:]: v for k, v in line.items.items() if k[:1] == "$" and schema and k[1:] in schema.inputs[1:]}
    weights = {key[1:]: text for key, text in line.items.items() if key[:1] == "@"}
    params = {key: text for key, text in line.items.items() if key[:1] not in ("@", "#", "$")}
    if schema:
        params = {schema.name_of(key): text for key, text in params.items()}
    params = {key: text for key, text in params.items() if key not in _implied(line, type_)}
    return [name for name in line.inputs if name not in named.values()], named, params, weights


def _implied(line: Line, type_: str) -> dict[str, str]:
    """A padding mode other than zeros is left to be reported: the core pads apart from the convolution."""
    schema = find_schema(type_)
    keys = IMPLIED.keys() - schema.defaults.keys() if schema and line.type.startswith("nn.") else set()
    return {
        k: v for k, v in line.items.items() if k in keys and (k != "padding_mode" or v == "zeros" or _is_capture(v))
    }


class VerbatimMatch:
    def __init__(self, clause: Clause, stage: str) -> None:
        self.stage, self.lines = stage, _read(clause)
        words = [text for _, line in self.lines for text in line.items.values()]
        captures = {
            word.strip("()[]")[1:] for text in words for word in text.replace(")", ",").split(",") if "%" in word
        }
        names = [name for _, line in self.lines for name in line.outputs]
        # Captures and operands have separate namespaces; expressions see the capture.
        self.variables = {name: f"operand {name}" if name in captures else name for name in names}
        self.inputs = [self.variables[name] for _, line in self.lines if line.type == INPUT for name in line.outputs]
        self.terms: dict[str, Term] = {}
        statements = [term for where, line in self.lines if (term := self._line(where, line))]
        self.outputs = [self.variables[name] for _, line in self.lines if line.type == OUTPUT for name in line.inputs]
        self.pattern: Pattern = assemble(clause.head, statements)

    def _line(self, where: Text, line: Line) -> Term | None:
        for name in set(line.inputs) - self.terms.keys():
            raise where.error(f"no earlier line makes the operand {name!r}{suggestion(name, self.terms)}")
        if line.type in (INPUT, CONSTANT):
            for name in line.outputs:
                free = Capture(IGNORED) if line.type == INPUT else Constant(f"{line.name}.data")
                self.terms[name] = Named(self.variables[name], free)
        call = None if line.type in (INPUT, CONSTANT, OUTPUT) else self._call(where, line)
        for key, text in line.items.items():
            if key[:1] == "#":
                self._describe(where, key[1:], text)
        return (call and line.outputs and self.terms[line.outputs[0]]) or None

    def _call(self, where: Text, line: Line) -> Call:
        type_ = resolve_type(line.type, self.stage, matching=True)
        positional, named, params, weights = _parts(line, type_)
        schema, everything = find_schema(type_), params.pop("%*", None)
        keywords: dict[str, Any] = {key: _term(where, schema, key, read_value(text)) for key, text in params.items()}
        for key in weights:
            is_input = schema and key in schema.inputs
            keywords[key] = (
                Optional(Constant(f"{line.name}.{key}"), None) if is_input else Capture(f"{line.name}.{key}")
            )
        keywords |= {key: self.terms.get(name) or Capture(IGNORED) for key, name in named.items()}
        keywords = {k: v for k, v in keywords.items() if not (schema and k in schema.inputs and type(v) is Literal)}
        call = ModuleCall(type_, *checked_call(where, type_, [self.terms[name] for name in positional], keywords))
        call.implied = {key: _term(where, None, key, read_value(text)) for key, text in _implied(line, type_).items()}
        call.rest = everything and f"{line.name}.*"
        for position, name in enumerate(line.outputs):
            call.outputs.append(self.variables[name])
            self.terms[name] = Named(self.variables[name], Result(call, position))
        return call

    def _describe(self, where: Text, name: str, text: str) -> None:
        term = self.terms.get(name)
        if not isinstance(term, Named):
            raise where.error(f"there is no operand {name!r}{suggestion(name, self.terms)}")
        try:
            dims, term.dtype = read_tensor_type(text)
        except ValueError as error:
            raise where.error(str(error)) from error
        term.shape = Items([_term(where, None, "", read_value(dim)) for dim in dims])


def _is_capture(value: Any) -> bool:
    return isinstance(value, str) and (value in ("*", "?") or value.startswith("%"))


def _term(where: Text, schema: Any, key: str, value: Any) -> Term:
    if _is_capture(value):
        return Capture(value[1:] or IGNORED)
    if isinstance(value, tuple) and any(map(_is_capture, value)):
        return Items([_term(where, None, key, item) for item in value])
    return literal(where, schema, key, value)


def replacement(clause: Clause, compiler: Compiler, inputs: list[str], outputs: list[str]) -> list[Step]:
    """The block's inputs and outputs stand for the match's: by name where it has the name, or else in order."""
    lines = _read(clause)
    sources = [name for _, line in lines if line.type == INPUT for name in line.outputs]
    sinks = [name for _, line in lines if line.type == OUTPUT for name in line.inputs]
    by_name = all(name in compiler.bound and (not inputs or name in inputs) for name in sources)
    if len(sinks) != len(outputs) or not (by_name or len(sources) == len(inputs)):
        raise clause.head.error("the replacement needs the same inputs and outputs as the match")
    keys = dict(zip(sources, sources if by_name else inputs))
    steps = [(where, _step(where, line, compiler, keys)) for where, line in lines if line.type not in (INPUT, OUTPUT)]
    for name in set(sinks) - keys.keys():
        raise clause.head.error(f"no line makes the operand {name!r}")
    return [*steps, (clause.head, lambda env: env.update({old: env[keys[new]] for old, new in zip(outputs, sinks)}))]


def _step(where: Text, line: Line, compiler: Compiler, keys: dict[str, str]) -> Any:
    type_ = resolve_type(line.type, compiler.stage, matching=False)
    schema = find_schema(type_)
    if schema is None and type_ != CONSTANT:
        raise where.error(f"unknown operator {line.type!r}{suggestion(type_, SCHEMAS)}")
    for name in {*line.inputs, *(text for key, text in line.items.items() if key[:1] == "$")} - keys.keys():
        raise where.error(f"no earlier line makes the operand {name!r}{suggestion(name, keys)}")
    positional, named, params, weights = _parts(line, type_)
    inherited = [name for name in compiler.bound if name.endswith(".*")] if params.pop("%*", None) else []
    values = {key: read_value(text) for key, text in (params | {k: v or f"%{k}" for k, v in weights.items()}).items()}
    for value in values.values():
        for item in as_tuple(value):
            if _is_capture(item) and item[1:] not in compiler.bound:
                raise where.error(f"{item} is not captured{suggestion(item[1:], compiler.bound)}")
    arguments, keywords = [keys[name] for name in positional], {key: keys[name] for key, name in named.items()}
    results = [f"new {name}" for name in line.outputs]
    keys.update(zip(line.outputs, results))

    def resolved(value: Any, env: Env) -> Any:
        if isinstance(value, tuple):
            return tuple(resolved(item, env) for item in value)
        return env[value[1:]] if _is_capture(value) else value

    def build(env: Env) -> None:
        given = {key: value for name in sorted(inherited) for key, value in env[name].items()}
        given |= {key: resolved(value, env) for key, value in values.items()} | {k: env[v] for k, v in keywords.items()}
        inputs = [env[name] for name in arguments]
        made = env[BUILDER].add(type_, *schema.arrange(inputs, given), len(results)) if schema else given["data"]
        env.update(zip(results, as_tuple(made), strict=True))

    return build
