"""Whether the database still has the tables, columns and indexes that its format calls for."""

from collections.abc import Iterator

from sqlalchemy import Index
from sqlalchemy.schema import CreateIndex

from lcm_repo.records import Finding
from lcm_repo.storage.schema import metadata
from lcm_repo.storage.unit_of_work import UnitOfWork
from lcm_repo.storage.upkeep import damage

# By dialect, the names of one table's columns and usable indexes.
_PARTS = {
    "sqlite": """
        SELECT name FROM pragma_table_info(:table)
        UNION ALL SELECT name FROM pragma_index_list(:table)
    """,
    "postgresql": """
        WITH t AS (
            SELECT to_regclass(quote_ident(%(schema)s) || '.' || quote_ident(%(table)s)) AS oid)
        SELECT attname FROM t JOIN pg_catalog.pg_attribute ON attrelid = t.oid
        UNION ALL SELECT relname FROM t JOIN pg_catalog.pg_index ON indrelid = t.oid AND indisvalid
            JOIN pg_catalog.pg_class c ON c.oid = indexrelid
    """,
}


def check_layout(work: UnitOfWork) -> Iterator[Finding]:
    query, schema = _PARTS[work.backend.dialect.name], work.backend.schema
    for table in metadata.sorted_tables:
        rows = work.driver.execute(query, {"schema": schema, "table": table.name}).fetchall()
        parts = {name for (name,) in rows}
        if not parts:
            yield damage(f"table {table.name} is missing")
        elif lost := [column.name for column in table.columns if column.name not in parts]:
            yield damage(f"table {table.name} has lost columns: {', '.join(lost)}")
        else:
            indexes = sorted(table.indexes, key=lambda index: str(index.name))
            yield from (_missing(work, index) for index in indexes if index.name not in parts)


def _missing(work: UnitOfWork, index: Index) -> Finding:
    schema = work.backend.schema
    statement = CreateIndex(index).compile(
        dialect=work.backend.dialect,
        schema_translate_map={None: schema} if schema else None,
        render_schema_translate=bool(schema),
    )
    effect = "duplicates can be stored" if index.unique else "some calls are slow"
    return Finding(
        "layout",
        "error" if index.unique else "warning",
        f"index {index.name} is missing, so {effect}",
        f"run this SQL: {statement}",
    )
