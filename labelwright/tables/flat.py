"""Records through the columns and cells of a table, in both directions."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from labelwright.tables.cells import ALWAYS_TEXT, Spelling, joined_parts
from labelwright.tables.columns import columns_of, is_run, nested
from labelwright.tables.delimited import write_delimited
from labelwright.tables.formats import Format
from labelwright.tables.grid import Cells
from labelwright.tables.names import Row
from labelwright.tables.sheet_limits import check_row_count


def write_flat(file: IO[bytes], records: Callable[[], Iterable[Row]], wanted: Format, path: Path) -> None:
    columns, count = columns_of(records())
    if wanted == "parquet":
        from labelwright.tables.parquet import write_parquet

        write_parquet(file, columns, ([column.value_in(record) for column in columns] for record in records()))
        return

    names, typed = [column.name for column in columns], wanted == "xlsx"
    header, in_run = list(map(Spelling(typed).write, names)), is_run(names)
    spelled = [(column, Spelling.of(column.name, in_run, typed)) for column in columns]

    def rows() -> Iterator[Cells]:
        return ([spelling.write(column.value_in(record)) for column, spelling in spelled] for record in records())

    if typed:
        from labelwright.tables.worksheet import write_worksheet

        check_row_count(path, count)
        write_worksheet(file, header, rows, path)
    else:
        write_delimited(file, chain([header], rows()), "\t" if wanted == "tsv" else ",")


def unflattened(rows: Iterable[tuple[str, Row]], found: Format) -> Iterator[tuple[str, Row]]:
    in_run, typed = None, found == "xlsx"
    columns: dict[str, tuple[str, Spelling]] = {}
    for where, row in rows:
        if in_run is None:
            in_run = is_run(row)
        if typed:
            row = joined_parts(row)
        if found != "parquet":
            for title in row.keys() - columns.keys():
                columns[title] = Spelling(typed).read(title), Spelling.of(title, in_run, typed)
            row = {columns[title][0]: columns[title][1].read(cell) for title, cell in row.items()}
        if in_run:
            row = nested({name: None if cell == "" and name in ALWAYS_TEXT else cell for name, cell in row.items()})
        yield where, row
