"""What a file's record says of who made its labels."""

from collections.abc import Sequence
from pathlib import Path

from labelwright.labels.reader import is_overwritten
from labelwright.outputs.provenance import Export, is_edited, provenance_of
from labelwright.outputs.sharing import bare
from labelwright.tables.names import folded


def recorded_judge(path: Path, encoding: str | None = None) -> str | None:
    """The model that labelled the rows. Labels that may have been typed over are not put down to it alone."""
    if not (record := provenance_of(path)).model:
        return None
    is_changed = is_edited(path) if record.export and record.export.labels else is_overwritten(path, encoding)
    return f"{bare(record.model)}{' (edited since)' * is_changed}"


def export_of(path: Path, labels: Sequence[str]) -> Export | None:
    """If the file is an export with the user's own columns, and these are the label columns that it added."""
    export = provenance_of(path).export
    return export if export and {*map(folded, labels)} <= {*map(folded, export.labels.values())} else None
