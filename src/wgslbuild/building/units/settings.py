"""Finding where a unit's setting was written, for a message about it."""

from collections.abc import Sequence

from wgslbuild.base.cursor import Cursor
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.project import load_config, load_json
from wgslbuild.inputs.project.variants import Written


def setting_at(db: Database, tables: Sequence[Written], key: str) -> Cursor:
    """Finds a key in the first of the tables that has it. There must be at least one table."""
    for file, path in tables:
        document = (
            load_config(db).table.faults.document if file == CONFIG_NAME else load_json(db, file)
        )
        at = Cursor.root(document)
        for step in path:
            at = at[step] if isinstance(step, str) else at.items()[step]
        if at[key]:
            break
    return at[key]
