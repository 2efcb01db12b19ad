"""Redacts typed records. A field is free text unless it is known to be structure."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel

from runfacts.bundles.records import BaseRecord, Binding, Delta, Runtime, World
from runfacts.collector.redaction.rules import encodable
from runfacts.collector.redaction.sweep import Sweep

M = TypeVar("M", bound=BaseModel)

_STRUCTURE = frozenset(
    {"trace_id", "span_id", "file", "files", "function", "functions", "blocks", "type", "bases"}
    | {"places"}
    | {"fingerprint", "entity", "media_type", "operator", "runner", "signal", "transaction"}
)
_STRUCTURE_OF: dict[type[BaseModel], frozenset[str]] = {
    Binding: frozenset(Binding.model_fields) - {"reason"},
    Runtime: frozenset(Runtime.model_fields),
    World: frozenset({"root", "directory", "git_revision", "git_branch", "variables"}),
}
# Steps are joined by these, so equal labels must stay equal and different ones different.
_LABELS = frozenset({"step", "parent", "name"})
_HASH = re.compile(r"sha256:[0-9a-f]{64}")


class RecordSweep:
    def __init__(
        self, sweep: Sweep, label: Callable[[str], str], marker: Callable[[str], str]
    ) -> None:
        self._sweep = sweep
        self._label = label
        self._marker = marker

    def model(self, model: M) -> M:
        changes = {}
        structure = _structure(type(model))
        for name, value in model.__dict__.items():
            # State can be a bare number, which may be a secret, or too large to store.
            if not value or (type(value) is int and not isinstance(model, Delta)):
                continue
            cleaned = _storable(value) if name in structure else self._field(model, name, value)
            if cleaned != value:
                changes[name] = cleaned
        return model.model_copy(update=changes) if changes else model

    def _field(self, model: BaseModel, name: str, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return self.model(value)
        if isinstance(value, list) and isinstance(value[0], BaseModel):
            return [self.model(item) for item in value]
        if isinstance(model, Delta) and name in ("key", "before", "after"):
            return self._state(model, name, value)
        if not isinstance(value, str):
            return self._sweep.json(value)
        if name in _LABELS and isinstance(model, BaseRecord):
            return self._label(value)
        return value if _HASH.fullmatch(value) else self._sweep.text(value, source=name == "code")

    def _state(self, delta: Delta, name: str, value: Any) -> Any:
        """Secrets in state are marked with a fingerprint, so that a change still shows."""
        is_secret = self._sweep.rules.is_secret
        holds_secrets = is_secret(delta.entity) or is_secret(delta.entity.removesuffix("s"))
        if isinstance(value, dict):
            also_secret = ("key", "value") if holds_secrets else ()
            return self._sweep.mapping(value, also_secret=also_secret, marker=self._marker)
        at_secret_path = isinstance(delta.key, str) and is_secret(delta.key.rpartition("/")[2])
        if name != "key" and (holds_secrets or at_secret_path):
            return self._sweep.hidden(value, self._marker)
        return self._sweep.json(value)


def _storable(value: Any) -> Any:
    if isinstance(value, list):
        return [item if type(item) is str and item.isascii() else _storable(item) for item in value]
    if isinstance(value, dict):
        return {encodable(key): _storable(item) for key, item in value.items()}
    return encodable(value) if isinstance(value, str) else value


@cache
def _structure(model: type[BaseModel]) -> frozenset[str]:
    choices = {
        name
        for name, field in model.model_fields.items()
        if Literal in map(get_origin, (field.annotation, *get_args(field.annotation)))
    }
    return _STRUCTURE | choices | _STRUCTURE_OF.get(model, frozenset())
