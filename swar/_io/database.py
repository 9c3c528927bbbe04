"""DuckDB, which parses times and sorts beyond memory."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import duckdb


def open_database(**settings: Any) -> "duckdb.DuckDBPyConnection":
    import duckdb  # most logs never need it

    connection = duckdb.connect(config={"autoinstall_known_extensions": False} | settings)
    return connection.execute("SET enable_progress_bar = false")
