"""What Excel can hold."""

from pathlib import Path

from labelwright.errors import InputError

MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767


def check_row_count(path: Path, rows: int) -> None:
    if rows >= MAX_SHEET_ROWS:
        raise InputError(
            f"{path}: a sheet holds {MAX_SHEET_ROWS - 1:,} rows, and there are {rows:,}. Write .csv or .parquet."
        )
