"""Reads calls.table, whose first lines describe its format."""
import re
from fnmatch import fnmatchcase
from typing import Dict, List, Tuple

KEYS = {"skip", "frequent", "group", "role", "is", "takes", "keeps", "before", "after", "finally",
        "extension", "inner_before", "inner_after"}
Meaning = Dict[str, List[str]]


class Table:
    def __init__(self, text: str) -> None:
        self.entries: List[Tuple[List[str], Meaning]] = []
        for number, line in enumerate(text.splitlines(), 1):
            if not line.strip() or line.startswith("#"):
                continue
            if not line[0].isspace():
                self.entries.append((line.split(), {}))
                continue
            key, _, value = line.strip().partition(" ")
            if key not in KEYS:
                raise ValueError(f"calls.table:{number}: unknown key {key}")
            self.entries[-1][1].setdefault(key, []).append(value.strip())

    def meaning_of(self, name: str) -> Meaning:
        base = re.sub(r"_c$", "", name)
        meaning: Meaning = {}
        for patterns, entry in self.entries:
            if any(fnmatchcase(base, pattern) for pattern in patterns):
                meaning = {**entry, **meaning}
        return meaning
