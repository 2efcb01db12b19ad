"""Every integration, one a line. Each is loaded only when the program imports its library."""

# (its name in `[capture] disable`, the module that it waits for, "our module:function").
# The function gets the imported module. It may run again for a module that is imported afresh.
INTEGRATIONS = [
    ("threads", "threading", "propagation:follow_threads"),
    ("threads", "concurrent.futures.thread", "propagation:follow_executors"),
    ("threads", "multiprocessing.pool", "propagation:follow_pools"),
    ("processes", "subprocess", "propagation:follow_subprocesses"),
    ("threads", "threading", "endings:watch_threads"),
    ("processes", "multiprocessing.util", "endings:watch_children"),
    ("logging", "logging", "logs:watch_logging"),
    ("output", "os", "printing:install"),
    ("processes", "tox.execute.request", "tox_commands:install"),
    ("config", "os", "config_reads:watch_environment"),
    ("config", "pydantic_settings", "config_reads:watch_pydantic_settings"),
    ("coverage", "coverage.inorout", "coverage_reports:install"),
    ("pytest", "_pytest.config", "runners.pytest_steps:install"),
    ("unittest", "unittest", "runners.unittest_steps:install"),
    ("database", "sqlite3.dbapi2", "database.sqlite:install"),
    ("database", "aiosqlite.core", "database.aiosqlite_thread:install"),
    ("database", "psycopg", "database.psycopg3:install"),
    ("database", "psycopg2", "database.psycopg2_types:install"),
    ("database", "asyncpg", "database.asyncpg_calls:install"),
    ("database", "sqlalchemy.engine.base", "database.other_drivers:install_sqlalchemy"),
    ("database", "django.db.backends.utils", "database.other_drivers:install_django"),
    ("files", "os", "state.files:install"),
    ("state", "os", "state.boundaries:install"),
    ("state", "os", "state.settings:watch_named_values"),
    ("flask", "flask.app", "web.flask:install"),
    ("django", "django.core.handlers.base", "web.django:install"),
    ("django", "django.core.handlers.exception", "web.django:install_exceptions"),
    ("starlette", "starlette.applications", "web.starlette:install"),
    ("starlette", "starlette.routing", "web.starlette:install_routes"),
    ("starlette", "fastapi.routing", "web.starlette:install_routes"),
    ("starlette", "starlette.testclient", "web.starlette:install_test_client"),
    ("servers", "http.server", "web.http_server:install"),
    ("servers", "wsgiref.simple_server", "web.http_server:install_wsgiref"),
    ("servers", "django.core.servers.basehttp", "web.http_server:install_subclass"),
    ("servers", "werkzeug.serving", "web.http_server:install_subclass"),
    ("servers", "gunicorn.workers.base", "web.wsgi:install_gunicorn"),
    ("servers", "waitress.server", "web.wsgi:install_waitress"),
    ("servers", "uvicorn.protocols.http.h11_impl", "web.asgi:install_uvicorn"),
    ("servers", "uvicorn.protocols.http.httptools_impl", "web.asgi:install_uvicorn"),
    ("servers", "hypercorn.app_wrappers", "web.asgi:install_hypercorn"),
    ("trace_headers", "socket", "web.listeners:install"),
    ("requests", "requests.sessions", "web.requests:install"),
    ("http.client", "http.client", "web.http_client:install"),
    ("http.client", "urllib3.connectionpool", "web.http_client:install_urllib3"),
    ("httpx", "httpx", "web.httpx:install"),
    ("httpx", "httpx2", "web.httpx:install"),
    ("httpx", "httpcore._sync.http11", "web.httpx:install_connections"),
    ("httpx", "httpcore._async.http11", "web.httpx:install_connections"),
    ("httpx", "httpcore2._sync.http11", "web.httpx:install_connections"),
    ("httpx", "httpcore2._async.http11", "web.httpx:install_connections"),
    ("aiohttp", "aiohttp.client", "web.aiohttp:install_client"),
    ("aiohttp", "aiohttp.http_writer", "web.aiohttp:install_writer"),
    ("aiohttp", "aiohttp.web_app", "web.aiohttp:install_server"),
    (
        "opentelemetry",
        "opentelemetry.context.contextvars_context",
        "bridge.mirrors:install_context",
    ),
    ("opentelemetry", "opentelemetry.trace", "bridge.api:install"),
    ("opentelemetry", "opentelemetry.sdk.trace", "bridge.sdk:install"),
    (
        "opentelemetry",
        "opentelemetry.exporter.otlp.proto.http.trace_exporter",
        "bridge.sdk:install_exporter",
    ),
    (
        "opentelemetry",
        "opentelemetry.exporter.otlp.proto.grpc.trace_exporter",
        "bridge.sdk:install_exporter",
    ),
    ("browser", "playwright.sync_api._generated", "browser.playwright:install_sync"),
    ("browser", "playwright.async_api._generated", "browser.playwright:install_async"),
    ("browser", "playwright.sync_api._context_manager", "browser.playwright:install_sync_exit"),
    ("browser", "playwright.async_api._context_manager", "browser.playwright:install_async_exit"),
]

# Every name that `[capture] disable` takes.
SOURCES = frozenset(
    {source for source, _, _ in INTEGRATIONS}
    | {"functions", "calls", "caught", "locals", "parameters", "rows", "sqlite_hook", "screenshots"}
    | {"node_test", "node_http", "node_console", "node_process", "node_environment"}
    | {"mocha", "jest"}
)
