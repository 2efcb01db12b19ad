"""What an error says about code whose parts do not fit: which name was amiss, and where."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from runfacts.diagnostics.thrown import Thrown

_MISFIT = re.compile(r"(Name|UnboundLocal|Import|ModuleNotFound|Attribute|Type|Reference)Error$")
_NAMED = re.compile(r"""['"]([\w$./]+)['"]|(?<![\w$])([\w$]+) is not""")
_CALLED = re.compile(r"\b(\w+)\(\)")


@dataclass(frozen=True)
class Breakage:
    # What was not found, and the functions that were called with the wrong arguments.
    missing: frozenset[str]
    miscalled: frozenset[str]
    # The product's innermost frame. The function is empty outside every function.
    file: str | None
    function: str

    @classmethod
    def among(cls, errors: Iterable[Thrown]) -> Breakage | None:
        for error in errors:
            for raised in (error.raised, *error.causes):
                if _MISFIT.search(raised.type):
                    named = ("".join(groups) for groups in _NAMED.findall(raised.message))
                    site = error.site
                    return cls(
                        missing=frozenset(re.split(r"[./]", name)[-1] for name in named),
                        miscalled=frozenset(_CALLED.findall(raised.message)),
                        file=site.file if site else None,
                        function=(site and site.function) or "",
                    )
        return None
