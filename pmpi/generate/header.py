"""Reads the PMPI_ prototypes out of a preprocessed mpi.h."""
import re
from typing import List, NamedTuple

QUALIFIERS = {"const", "volatile", "struct", "enum"}
TYPE_WORDS = {"int", "long", "short", "char", "double", "float", "void", "unsigned"}
NESTED_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
PROTOTYPE = re.compile(r"\bint\s+PMPI_(\w+)\s*\(([^()]*)\)\s*;")


class Parameter(NamedTuple):
    type: str
    dimensions: str


class Prototype(NamedTuple):
    name: str
    parameters: List[Parameter]
    is_variadic: bool


def parse_parameter(text: str) -> Parameter:
    """Headers name their parameters differently, or not at all, so the name is dropped."""
    declarator, bracket, dimensions = text.partition("[")
    words = re.findall(r"\w+|\*", declarator)
    has_type_before_last = any(word not in QUALIFIERS for word in words[:-1])
    if has_type_before_last and words[-1] not in TYPE_WORDS | {"*"}:
        words.pop()
    return Parameter(" ".join(words), (bracket + dimensions).strip())


def parse(source: str) -> List[Prototype]:
    source = re.sub(r'"(?:[^"\\\n]|\\.)*"', "", source)
    source = re.sub(r"__attribute__\s*" + NESTED_PARENTHESES, "", source)
    prototypes = {}
    for name, parameter_list in PROTOTYPE.findall(source):
        texts = [text.strip() for text in parameter_list.split(",")]
        parameters = [parse_parameter(text) for text in texts if text not in ("", "void", "...")]
        prototypes[name] = Prototype(name, parameters, "..." in texts)
    return [prototypes[name] for name in sorted(prototypes)]
