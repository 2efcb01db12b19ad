"""What the code did: its exceptions, functions, output and processes."""

from typing import Literal

from runfacts.bundles.records.base import BaseRecord, Integer, Model


class Frame(Model):
    # Relative to the project's root when inside it. `function` is the qualified name.
    file: str
    line: Integer | None = None
    column: Integer | None = None
    function: str | None = None
    in_project: bool = False
    code: str | None = None
    locals: dict[str, str] = {}


class Raised(Model):
    type: str
    message: str = ""
    # The qualified names of the type's base classes, nearest first.
    bases: list[str] = []
    # Outermost first.
    frames: list[Frame] = []


class ExceptionRecord(BaseRecord, Raised):
    kind: Literal["exception"] = "exception"
    # What it was raised from, nearest first.
    causes: list[Raised] = []
    # Where it ended: it failed the step, a framework answered for it, it was logged, the
    # project's code caught it, or it ended a thread or a process.
    fate: Literal["failed_step", "framework", "logged", "caught", "unhandled"] = "failed_step"
    phase: Literal["collect", "setup", "call", "teardown"] | None = None
    # The two sides of a failed comparison, as written from left to right.
    left: str | None = None
    operator: str | None = None
    right: str | None = None


class FunctionsRun(BaseRecord):
    """The project's functions that ran, in order of first call, as `file:line:qualified name`.

    `blocks` holds the first line of each branch taken, as `file:line`. A step may have several
    of these records: one for each phase and process.
    """

    kind: Literal["functions"] = "functions"
    phase: Literal["collect", "setup", "call", "teardown"] | None = None
    functions: list[str] = []
    blocks: list[str] = []


class CallsSampled(BaseRecord):
    """What the first calls of each of the project's functions were given, and what they returned.

    `events` has a line for each entry and each return, in order of time:

        >FUNCTION CALLER LEAF...    both index `places`; CALLER is `-` when none is the project's
        <ENTRY LEAF...              ENTRY counts the entries from 0; one that raised has no return
        ?ENTRY                      it is followed no further, so it may have returned or raised

    A leaf is `path=scalar`. A path starts with an argument's name or `return`, and goes on by
    `.name`, `[index]`, or `[]` for a length. A return also lists the arguments' leaves that the
    call changed. An exception has the leaf `.error_type`.

    A scalar is a number, a constant such as `None`, a date or time in ISO form, a
    duration such as `60s`, `''`, `#` and an 8-bit digest of a text, or `~` for what is random.
    """

    kind: Literal["calls"] = "calls"
    phase: Literal["collect", "setup", "call", "teardown"] | None = None
    # Functions as `file:line:qualified name`, and the lines that called them as `file:line`.
    places: list[str] = []
    events: str = ""
    # Whether calls were left out for want of room.
    cut: bool = False


class Output(BaseRecord):
    kind: Literal["output"] = "output"
    stream: Literal["stdout", "stderr"]
    text: str
    # Set on `stdout` when the two streams had one destination, and so cannot be told apart.
    includes_stderr: bool | None = None
    process_id: Integer | None = None


class ProcessRecord(BaseRecord):
    kind: Literal["process"] = "process"
    event: Literal["started", "exited", "signalled"]
    process_id: Integer | None = None
    parent_process_id: Integer | None = None
    command: list[str] = []
    exit_status: Integer | None = None
    signal: str | None = None
