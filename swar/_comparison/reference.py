"""The name under which results list a table with no selection. This file is quick to import."""

ALL_COLUMNS = "all columns"
