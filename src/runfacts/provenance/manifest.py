"""The names that a user or a code generator gives to discovered identities."""

import json
import tomllib
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from runfacts.problems import Problem
from runfacts.provenance.names import kind_of, route_id
from runfacts.settings import describe_invalid

GENERATED_MANIFEST = "runfacts.identities.json"


def declared_names(text_of: Callable[[str], str | None]) -> dict[str, str]:
    """The declared name of each discovered id. The settings outrank a generator's file."""
    names: dict[str, str] = {}
    for file, read in (
        (GENERATED_MANIFEST, json.loads),
        ("pyproject.toml", lambda text: tomllib.loads(text).get("tool", {}).get("runfacts", {})),
        ("runfacts.toml", tomllib.loads),
    ):
        text = (text_of(file) or "").removeprefix("\ufeff")
        if "identities" not in text:
            continue
        try:
            names |= _names(read(text))
        except (ValueError, RecursionError) as error:
            cause = describe_invalid(error) if isinstance(error, ValidationError) else error
            raise Problem(
                "IDENTITY_MANIFEST_INVALID",
                f"Cannot read the identities in {file}: {cause}. Each is a quoted name and an id "
                'from `runfacts identities`, as in "Shop.checkout" = "route:POST /checkout".',
            ) from error
    return names


def _names(document: Any) -> dict[str, str]:
    table = document.get("identities", {}) if isinstance(document, dict) else document
    names = {}
    for name, targets in TypeAdapter(dict[str, str | list[str]]).validate_python(table).items():
        for target in [targets] if isinstance(targets, str) else targets:
            if kind_of(target) == "declared":
                raise ValueError(f"{target!r} does not start with a kind, such as `route:`")
            method, _, path = target.removeprefix("route:").partition(" ")
            names[route_id(method, path) if kind_of(target) == "route" else target] = name
    return names
