"""Joins the page's markup, style and modules, and writes them as a C array.

A page on file:// cannot import modules, so each becomes a function that returns its exports. This
understands named imports of sibling modules and exported declarations, and refuses anything else.
"""
import base64
import hashlib
import re
import sys
from pathlib import Path
from typing import Dict, List, Tuple

HERE = Path(__file__).parent
IMPORT = re.compile(r"^import (\{[^}]*\}) from '\./(\w+)\.js';$", re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)
# Comments on lines of their own, and indentation. They are a third of what --max-size must hold.
UNNEEDED = re.compile(r"^ *(?:/\*(?:(?!\*/).)*\*/\n|//[^\n]*\n)?", re.MULTILINE | re.DOTALL)


def read(name: str) -> str:
    return (HERE / "src" / f"{name}.js").read_text(encoding="utf-8")


def exports_of(source: str) -> List[str]:
    """Only the first name of a declaration counts."""
    return [export for _, export in EXPORT.findall(source)]


def bundle(name: str, done: Dict[str, str], importers: Tuple[str, ...] = ()) -> None:
    """Adds a module to `done`, after those that it imports."""
    if name in importers:
        sys.exit(f"embed.py: {' and '.join(importers)} import each other")
    if name in done:
        return
    source = read(name)
    for names, imported in IMPORT.findall(source):
        bundle(imported, done, (*importers, name))
        for missing in set(re.findall(r"\w+", names)) - set(exports_of(read(imported))):
            sys.exit(f"embed.py: {name}.js needs {missing} to have an export of its own")
    exports = ", ".join(exports_of(source))
    body = EXPORT.sub(r"\1", IMPORT.sub(r"const \1 = modules.\2;", source))
    if re.search(r"^(import|export)\b|</script|<!--", body, re.MULTILINE):
        sys.exit(f"embed.py: {name}.js has an import, an export or markup that cannot be embedded")
    done[name] = f"modules.{name} = (() => {{\n{body}return {{ {exports} }};\n}})();\n"


def page() -> bytes:
    modules: Dict[str, str] = {}
    bundle("main", modules)
    script = "'use strict';\nconst modules = {};\n" + UNNEEDED.sub("", "".join(modules.values()))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"STYLE": (HERE / "page.css").read_text(encoding="utf-8"), "SCRIPT": script,
             "SCRIPT_HASH": f"'sha256-{digest}'"}
    markup = (HERE / "page.html").read_text(encoding="utf-8")
    return re.sub(r"@([A-Z_]+)@", lambda match: parts[match[1]], markup).encode()


def main() -> None:
    data = page()
    print('#include "viewer/web/page_start.h"\n\nconst unsigned char page_start[] = {')
    for at in range(0, len(data), 24):
        print("".join(f"{byte}," for byte in data[at:at + 24]))
    print("};\nconst size_t page_start_size = sizeof page_start;")


if __name__ == "__main__":
    main()
