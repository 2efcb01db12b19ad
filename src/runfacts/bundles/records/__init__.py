"""Typed records: the evidence that OTLP has no shape for. This is a stored format.

Fields may be added with a default. None may be removed, renamed or given a new meaning.
"""

from collections.abc import Iterable
from functools import cache
from typing import Annotated

from pydantic import Field, TypeAdapter

from runfacts.bundles.events import Event, Witness
from runfacts.bundles.records.base import (
    BaseRecord,
    Basis,
    Completeness,
    Hash,
    Integer,
    Model,
    Origin,
    Outcome,
    PanelName,
    SpanId,
    StepKey,
    TraceId,
    UnixNano,
)
from runfacts.bundles.records.browser import (
    AccessibilityTree,
    Box,
    BrowserAction,
    ConsoleMessage,
    Screenshot,
    UiNode,
)
from runfacts.bundles.records.effects import Delta, HttpExchange, HttpMessage
from runfacts.bundles.records.execution import (
    CallsSampled,
    ExceptionRecord,
    Frame,
    FunctionsRun,
    Output,
    ProcessRecord,
    Raised,
)
from runfacts.bundles.records.runs import (
    ArtifactStored,
    Excerpt,
    PanelStatus,
    RunFinished,
    RunStarted,
    StepRecord,
    TraceJoined,
)
from runfacts.bundles.records.surroundings import (
    Binding,
    ConfigRead,
    Derivation,
    Runtime,
    World,
    key_of,
)

__all__ = [
    "RESERVED_KINDS",
    "AccessibilityTree", "ArtifactStored", "BaseRecord", "Basis", "Binding", "Box", "BrowserAction",
    "CallsSampled", "Completeness", "ConfigRead", "ConsoleMessage", "Delta", "Derivation",
    "ExceptionRecord",
    "Excerpt", "Frame", "FunctionsRun", "Hash", "HttpExchange", "HttpMessage", "Integer", "Model",
    "Origin", "Outcome", "Output", "PanelName", "PanelStatus", "ProcessRecord", "Raised", "Record",
    "RunFinished", "RunStarted", "Runtime", "Screenshot", "SpanId", "StepKey", "StepRecord",
    "TraceId", "TraceJoined", "UiNode", "UnixNano", "World", "key_of", "record_list",
    "records_event",
]  # fmt: skip

Record = Annotated[
    RunStarted
    | RunFinished
    | StepRecord
    | TraceJoined
    | ExceptionRecord
    | FunctionsRun
    | CallsSampled
    | Output
    | ProcessRecord
    | ConfigRead
    | Binding
    | World
    | Runtime
    | PanelStatus
    | Delta
    | Derivation
    | Excerpt
    | HttpExchange
    | BrowserAction
    | Screenshot
    | AccessibilityTree
    | ConsoleMessage
    | ArtifactStored,
    Field(discriminator="kind"),
]

# These say how a run began and ended and what it holds, which only the harness can know.
RESERVED_KINDS = ("run_started", "run_finished", "world", "binding", "artifact", "excerpt")


@cache
def record_list() -> TypeAdapter[list[Record]]:
    """Built on first use, because building it is slow enough to show at start-up."""
    return TypeAdapter(list[Record])


def records_event(records: Iterable[Record], witness: Witness) -> Event:
    # One by one, so that only the kinds in use have their schemas built.
    items = ",".join(record.model_dump_json(exclude_none=True) for record in records)
    return Event("records", f"[{items}]".encode(), witness)
