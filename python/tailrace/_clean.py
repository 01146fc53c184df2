"""Removing what killed writers left behind."""

from collections.abc import Mapping
from datetime import timedelta

from . import _native
from ._keywords import Path
from ._records import Leftover


def clean(
    directory: Path,
    older_than: timedelta = timedelta(days=1),
    *,
    dry_run: bool = False,
    storage_options: Mapping[str, object] | None = None,
) -> list[Leftover]:
    """Removes staged files and open uploads, and completes or undoes unfinished replacements.

    Args:
        directory: A directory or a store's prefix, which is searched at any depth.
        older_than: Nothing younger is touched. Choose a time that no running job takes.
        dry_run: Only lists what there is.
        storage_options: Settings for an object store, such as {"region": "eu-west-1"}.
    """
    keywords = {"storage_options": storage_options}
    return _native.clean(directory, older_than, dry_run, keywords).wait()
