"""Reads the PMPI_ and PMPIX_ prototypes out of a preprocessed mpi.h."""
import re
from typing import List, NamedTuple

QUALIFIERS = {"const", "volatile", "struct", "enum"}
TYPE_WORDS = {"int", "long", "short", "char", "double", "float", "void", "unsigned"}
NESTED_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
PROTOTYPE = re.compile(r"\bint\s+P(MPIX?)_(\w+)\s*\(([^()]*)\)\s*;")


class Parameter(NamedTuple):
    type: str
    dimensions: str


class Prototype(NamedTuple):
    prefix: str
    name: str
    parameters: List[Parameter]
    is_variadic: bool

    @property
    def full_name(self) -> str:
        return f"{self.prefix}_{self.name}"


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
    for prefix, name, parameter_list in PROTOTYPE.findall(source):
        texts = [text.strip() for text in parameter_list.split(",")]
        parameters = [parse_parameter(text) for text in texts if text not in ("", "void", "...")]
        prototype = Prototype(prefix, name, parameters, "..." in texts)
        prototypes[prototype.full_name] = prototype
    return [prototypes[name] for name in sorted(prototypes)]
