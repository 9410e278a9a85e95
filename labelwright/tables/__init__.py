"""Users' own files: JSON Lines, JSON, CSV, TSV, XLSX and Parquet, read as rows and written from records."""

from labelwright.tables.reading import read_output, read_rows
from labelwright.tables.writing import check_output, is_table, write_rows

__all__ = ["check_output", "is_table", "read_output", "read_rows", "write_rows"]
