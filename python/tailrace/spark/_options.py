"""Spark's options, which are all text, as tailrace's keywords."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pyspark import TaskContext

from .._errors import UsageError
from .._native import option_table


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


_Parser = Callable[[str], object]

_PARSERS: dict[str, _Parser] = {
    "bool": _flag,
    "int": int,
    "json": json.loads,
    "names": lambda names: [name.strip() for name in names.split(",")],
    "text": str,
}

_KEYWORDS: dict[str, _Parser] = {"split_size": str} | {
    name: _PARSERS[kind]
    for is_writing in (False, True)
    for name, kind, in_spark in option_table(is_writing)
    if in_spark
}


class Options:
    """The locations and keywords of one read or write."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self.locations: list[str] = []
        self.keywords: dict[str, Any] = {}
        settings = {}
        for key, text in options.items():
            name = key.replace("-", "_")
            if name in ("path", "paths"):
                self.locations += map(_absolute, json.loads(text) if name == "paths" else [text])
            elif name in _KEYWORDS:
                try:
                    self.keywords[name] = _KEYWORDS[name](text)
                except ValueError as error:
                    raise UsageError(f"option `{key}`: {error}") from None
            elif ":" in key:
                raise UsageError(
                    f"Spark lowers the case of `{key}`; put it in the option `options`"
                )
            else:
                settings[key] = text
        if not self.locations:
            raise UsageError("a path is needed, as in `load(path)` or `save(path)`")
        self.keywords["options"] = {**self.keywords.get("options", {}), **settings}
        self.split_size: str = self.keywords.pop("split_size", "128MiB")

    def for_task(self) -> dict[str, Any]:
        """The keywords, keeping by default to the cores that Spark gave this task."""
        task = TaskContext.get()
        return {"threads": task.cpus() if task else None, **self.keywords}


def _absolute(location: str) -> str:
    """Executors have working directories of their own."""
    if location.startswith("file:/"):
        # Spark itself spells these with one slash or three.
        url = urlsplit(location, allow_fragments=False)
        if not url.netloc and not url.query:
            return url2pathname(url.path)
    if "://" in location:
        return location
    if re.match(r"[a-zA-Z]\w+:/", location):
        raise UsageError(f"`{location}` is a Hadoop path; give a shared path, or a store's URL")
    return os.path.join(os.getcwd(), location)
