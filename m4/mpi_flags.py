"""mpi_flags.py compile|link WRAPPER: prints the flags that an MPI's compiler wrapper would add.

Only folders, macros and libraries are kept, since the rest is meant for the wrapper's own compiler.
The output is quoted for the shell.
"""
import re
import shlex
import subprocess
import sys
from typing import Iterator, List, Tuple

QUERIES = ["-show", "--cray-print-opts=all"]  # Cray's compiler drivers answer to the second
OPTION = re.compile(r"(-isystem|-rpath-link|--?rpath|-[IDLl])=?(.*)")
LIBRARY_FILE = re.compile(r"(/.*)/lib[^/]*\.so[.\d]*")


def ask(wrapper: str) -> List[str]:
    for query in QUERIES:
        answer = subprocess.run([wrapper, query], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                universal_newlines=True)
        if answer.returncode == 0:
            return shlex.split(answer.stdout)
    return []


def unwrapped(words: List[str]) -> Iterator[str]:
    """Takes the linker's options out of -Wl and -Xlinker."""
    for word in words:
        if word.startswith("-Wl,"):
            yield from word.split(",")[1:]
        elif word != "-Xlinker":
            yield word


def sort_flags(words: Iterator[str]) -> Tuple[List[str], List[str]]:
    compiling: List[str] = []
    linking: List[str] = []
    for word in words:
        library, match = LIBRARY_FILE.fullmatch(word), OPTION.fullmatch(word)
        if library:
            linking += [word, f"-Wl,-rpath,{library[1]}"]
        if not match:
            continue
        option, value = match[1], match[2] or next(words, "")
        if option in ("-I", "-isystem"):
            # Naming the compiler's own folder would break its #include_next.
            compiling += [] if value == "/usr/include" else ["-isystem", value]
        elif option == "-D":
            compiling += [option + value]
        elif option == "-l":
            linking += [option + value]
        elif option == "-L":
            linking += [option + value, f"-Wl,-rpath,{value}"]
        elif option != "-rpath-link":
            linking += [f"-Wl,-rpath,{value}"]
    return compiling, linking


def main() -> None:
    step, wrapper = sys.argv[1:]
    compiling, linking = sort_flags(unwrapped(ask(wrapper)))
    print(" ".join(map(shlex.quote, compiling if step == "compile" else linking)))


if __name__ == "__main__":
    main()
