"""Prints the column types and rows of an exported Parquet or SQLite file, as JSON."""

import json
import sqlite3
import sys
from pathlib import Path

import duckdb

Table = tuple[list[str], list[tuple[object, ...]]]


def from_parquet(path: Path) -> Table:
    relation = duckdb.read_parquet(str(path))
    return [str(kind) for kind in relation.types], relation.fetchall()


def from_sqlite(path: Path) -> Table:
    """The table has the file's name."""
    sqlite3.register_converter("BOOLEAN", lambda stored: stored == b"1")
    database = sqlite3.connect(path, detect_types=sqlite3.PARSE_DECLTYPES)
    columns = database.execute("SELECT type FROM pragma_table_info(?)", [path.stem])
    types = [kind for (kind,) in columns]
    return types, database.execute(f"SELECT * FROM {path.stem}").fetchall()


def main() -> None:
    path = Path(sys.argv[1])
    types, rows = from_parquet(path) if path.suffix == ".parquet" else from_sqlite(path)
    json.dump({"types": types, "rows": rows}, sys.stdout)


if __name__ == "__main__":
    main()
