"""Fails if a module of the library imports from a layer that is not below its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "crates" / "tailrace" / "src"

#: From the top down. Modules in one row are independent of each other.
LAYERS = (
    ("blocking", "frontend"),
    ("diff",),
    ("read", "write", "messages", "push"),
    ("dataset",),
    ("commit",),
    ("io",),
    ("options",),
    ("sort",),
    ("runtime", "format"),
    ("codec",),
    ("filter",),
    ("schema", "info"),
    ("compress",),
    ("array", "metrics", "settings", "version"),
    ("kernel",),
    ("error",),
)

#: The same for the children of a module. A child that is not listed is in the row of `*`, or else
#: is not checked.
INNER_LAYERS = {
    "format": (("*",), ("text",), ("sniff",), ("registry",)),
    "format::avro": (("message",), ("read", "write"), ("schema",)),
    "format::ipc": (("read", "write"), ("dictionary",)),
    "format::parquet": (("read", "write"), ("schema",), ("encoding",), ("metadata",)),
}

#: A codec uses no futures, files or threads, and neither does anything below it.
WITHOUT_IO = ("format", *(name for row in LAYERS[LAYERS.index(("codec",)) :] for name in row))
IO_PATHS = re.compile(r"(futures\w*|tokio|rayon\w*|std::(fs|net|thread))(::|$)")

Module = tuple[str, ...]

NOT_CODE = re.compile(r"""//[^\n]*|r(#+)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{$.*?^\}$", re.DOTALL | re.MULTILINE)
INLINE_MODULE = re.compile(r"^(?:pub\S* )?mod (\w+) \{$.*?^\}$", re.DOTALL | re.MULTILINE)
TOKEN = re.compile(r"\w+|::|[{},*]|\S")


def blank(match: re.Match[str]) -> str:
    """Keeps only the line breaks, so that line numbers stay true."""
    return "\n" * match[0].count("\n")


def paths(code: str) -> Iterator[tuple[int, Module]]:
    """Each path in `code` with its offset. `a::{b, c::d}` gives `a::b` and `a::c::d`."""
    prefixes: list[Module] = [()]
    path: Module = ()
    is_open = False
    for token in TOKEN.finditer(code):
        text = token[0]
        if text == "::":
            is_open = True
            continue
        if text == "{" and is_open:
            prefixes.append(path)
        elif is_open:
            path += (text,)
            is_open = False
            continue
        else:
            if len(path) > 1:
                yield token.start(), path
            if text == "}" and len(prefixes) > 1:
                prefixes.pop()
        path = (*prefixes[-1], text) if text.isidentifier() else ()
        is_open = False


def resolve(path: Module, module: Module) -> Module | None:
    """Where a path in `module` leads, from the crate's root. `None` for any other path."""
    if path[0] == "crate":
        return path[1:]
    ups = path.count("super")
    return module[: len(module) - ups] + path[ups:] if ups else None


def fault(module: Module, target: Module) -> str | None:
    """Why `module` may not import `target`."""
    depth = next(
        (at for at, pair in enumerate(zip(module, target, strict=False)) if pair[0] != pair[1]),
        None,
    )
    if depth is None:
        return None
    layers = INNER_LAYERS.get("::".join(module[:depth]), ()) if depth else LAYERS
    rows = {name: row for row, names in enumerate(layers) for name in names}
    importer, imported = module[depth], target[depth]
    if depth == 0 and imported not in rows:
        return f"`{imported}` is imported from the crate's root, not from its layer"
    above, below = (rows.get(name, rows.get("*")) for name in (importer, imported))
    # A name in capitals is an item of the parent, not a child.
    if above is not None and below is not None and below <= above and imported.islower():
        return f"`{importer}` imports `{'::'.join(target)}`, which is not below it"
    return None


def faults(relative: Path, text: str) -> Iterator[str]:
    """The faults of the file at `relative` in the library's source."""
    module = tuple(part for part in relative.with_suffix("").parts if part != "mod")
    if not any(module[0] in row for row in LAYERS):
        yield f"{relative}: `{module[0]}` has no layer"
    code = TEST_MODULE.sub(blank, NOT_CODE.sub(blank, text))
    inline = list(INLINE_MODULE.finditer(code))
    for offset, path in paths(code):
        inner = tuple(match[1] for match in inline if match.start() <= offset < match.end())
        target = resolve(path, module + inner)
        cause = fault(module, target) if target else None
        if module[0] in WITHOUT_IO and IO_PATHS.match("::".join(path)):
            cause = f"`{module[0]}` may use no futures, files or threads"
        if cause:
            line = code.count("\n", 0, offset) + 1
            yield f"{relative}:{line}: {cause}"


def main() -> None:
    files = [
        file for file in sorted(SOURCE.rglob("*.rs")) if file.name not in ("lib.rs", "tests.rs")
    ]
    found = [line for file in files for line in faults(file.relative_to(SOURCE), file.read_text())]
    if found or not files:
        sys.exit("\n".join(found) or f"there is no source in {SOURCE}")
    print(f"{len(files)} files keep to their layers")


if __name__ == "__main__":
    main()
