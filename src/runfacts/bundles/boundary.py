"""Takes whole panels out of a snapshot. Every row has one home panel, and is hidden with it."""

from collections.abc import Collection

import duckdb

from runfacts.bundles.names import PanelName
from runfacts.bundles.views import quoted

# A kind of record that is not named here has no home, and is hidden whenever anything is.
_HOMES = {
    "spans": """
        if(kind IN ('client', 'server') AND list_bool_or(
               json_exists(attributes, ['/http.request.method', '/http.method', '/rpc.method'])),
           'network', 'trace')
    """,
    "logs": "'logs'",
    "metrics": "'trace'",
    "records": """
        CASE WHEN kind IN ('run_started', 'run_finished', 'step', 'trace_joined', 'excerpt')
                 THEN 'structure'
             WHEN kind IN ('delta', 'artifact', 'panel_status') THEN body ->> 'panel'
             WHEN kind IN ('output', 'process', 'exception', 'calls') THEN 'process'
             WHEN kind IN ('world', 'runtime', 'functions', 'derivation') THEN 'provenance'
             WHEN kind IN ('browser_action', 'accessibility_tree') THEN 'accessibility'
             WHEN kind = 'screenshot' THEN 'visual'
             WHEN kind = 'console' THEN 'console'
             WHEN kind IN ('config_read', 'binding') THEN 'secrets'
             WHEN kind = 'http_exchange'
                 THEN if((body ->> 'seen_by') = 'proxy', 'external', 'network')
        END
    """,
}
FILTERED_VIEWS = tuple(_HOMES)


def hide_panels(connection: duckdb.DuckDBPyConnection, hidden: Collection[PanelName]) -> None:
    """Afterwards the views, and those built on them, have no row of these panels."""
    if not hidden:
        return
    listed = ", ".join(map(quoted, hidden))
    for view, home in _HOMES.items():
        connection.execute(
            f"""ALTER VIEW {view} RENAME TO unfiltered_{view};
                CREATE TEMP VIEW {view} AS
                FROM unfiltered_{view} WHERE ({home}) NOT IN ({listed})"""
        )
