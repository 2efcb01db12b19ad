"""Where a failing step's calls part from those of its last pass."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from typing import Literal

from runfacts.diagnostics.contrast.pairing import Pairing
from runfacts.diagnostics.contrast.samples import Call
from runfacts.diagnostics.contrast.scalars import Mismatch

Kind = Literal["given", "left", "raised", "returned", "skipped", "repeated", "acted", "queried"]
Mark = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Departure:
    """A call that was given something else, or that did something else with the same."""

    kind: Kind
    call: Call
    time: float
    mismatches: tuple[Mismatch, ...] = ()
    # The earlier call that it no longer makes.
    skipped: Call | None = None
    # What it did more or less often, in words.
    deed: str | None = None
    # Where the exception that it was given came from.
    raiser: Call | None = None
    # The values that differ from here on because of it, each as it is and as it was.
    spread: set[tuple[str, str]] = field(default_factory=set)

    @property
    def maker(self) -> Call | None:
        """The call in which the difference arose."""
        return (self.raiser or self.call.parent) if self.kind == "given" else self.call

    @property
    def is_doubtful(self) -> bool:
        """A harmless edit often inlines a call, repeats one, or merges queries."""
        is_faint = bool(self.mismatches) and all(each.is_faint for each in self.mismatches)
        return is_faint or self.kind in ("skipped", "repeated", "queried")

    @property
    def marks(self) -> set[Mark]:
        """What it has in common with the same difference in another step."""
        names = [each.name for each in self.mismatches] or [(self.skipped or self.call).name]
        return {(self.kind, *self.call.function, name) for name in names}

    @property
    def only_lengthens(self) -> bool:
        return bool(self.mismatches) and all(each.is_longer for each in self.mismatches)

    @property
    def names(self) -> set[str]:
        """Of the fields that differ, or of the function that is no longer called."""
        fields = {each.name for each in self.mismatches} - {"return", "error_type"}
        return {self.skipped.name.rpartition(".")[2]} if self.skipped else fields

    def is_ambient(self, common: Set[Mark]) -> bool:
        """Another text or a longer table, carried along here as in passing steps."""
        mild = [each.now.startswith("#") or each.is_longer for each in self.mismatches]
        is_result = any(each.path == "return" for each in self.mismatches)
        return bool(mild) and all(mild) and not is_result and self.marks <= common

    def __str__(self) -> str:
        name = self.call.name
        if self.skipped:
            return f"{name} no longer calls {self.skipped.name}"
        if self.deed:
            return f"{name} {self.deed}"
        if self.kind == "raised":
            return f"{name} did not return, as it did with the same arguments"
        if self.kind == "returned":
            return f"{name} returned, where with the same arguments it raised"
        first = self.mismatches[0]
        path, subject = first.path.removesuffix("[]"), f"{name} was given"
        if self.kind == "left":
            is_returned = path == "return" or path.startswith(("return.", "return["))
            subject = f"with the same arguments, {name} {'returned' if is_returned else 'left'}"
            path = path.removeprefix("return").lstrip(".") if is_returned else path
        if first.now.startswith("#") and first.before.startswith("#"):
            return f"{subject} another text{f' in `{path}`' if path else ''}"
        now, before = ("a text" if s.startswith("#") else s for s in (first.now, first.before))
        if first.path.endswith("[]"):
            return f"{subject} {f'`{path}`' if path else 'a value'} of length {now}, not {before}"
        return f"{subject} {f'`{path}` as ' if path else ''}{now}, not {before}"


def departures(
    pairing: Pairing, common: Set[Mark] = frozenset(), more: Iterable[Departure] = ()
) -> list[Departure]:
    """In order of time. One that only carries an earlier one further adds to that one's spread."""
    found: list[Departure] = []
    # Each departure that could lead to others, and each pair of values, with where it began.
    sure: list[tuple[Departure, Departure]] = []
    origins: dict[tuple[str, ...], Departure] = {}
    every = [*every_departure(pairing, common), *more]
    for each in sorted(every, key=lambda e: (e.time, -e.call.start)):
        fresh = tuple(m for m in each.mismatches if m.trail not in origins)
        carried = [origins[m.trail] for m in each.mismatches if m.trail in origins]
        causes = [origin for earlier, origin in sure if _follows(each, earlier)]
        if fresh:
            telling = [origin for origin in carried if not origin.is_ambient(common)]
            carried = (causes or telling) if each.kind == "given" else []
        origin = next(reversed(carried or causes), None)
        if origin is None:
            found.append(origin := replace(each, mismatches=fresh, spread=set()))
        origins |= dict.fromkeys((mismatch.trail for mismatch in fresh), origin)
        origin.spread.update(mismatch.values for mismatch in fresh)
        is_ambient = (each if fresh or not carried else origin).is_ambient(common)
        if not (each.is_doubtful or is_ambient):
            sure.append((each, origin))
            if each.kind == "given":
                results = pairing.left_otherwise(each.call)
                origin.spread.update(m.values for m in results if m.trail not in origins)
    return found


def every_departure(pairing: Pairing, common: Set[Mark] = frozenset()) -> Iterator[Departure]:
    for call, twin in pairing.twins.items():
        if given := pairing.given_otherwise(call):
            raiser = _raiser_behind(call, given, pairing)
            yield (first := Departure("given", call, call.start, tuple(given), raiser=raiser))
            if not first.is_ambient(common):
                continue
        end = call.end + 0.5
        if (call.left is None) != (twin.left is None) and not (call.is_unknown or twin.is_unknown):
            yield Departure("raised" if call.left is None else "returned", call, end)
        elif left := pairing.left_otherwise(call):
            yield Departure("left", call, end, tuple(left))
        if skipped := pairing.no_longer_made_by(call):
            yield Departure("skipped", call, skipped[1], skipped=skipped[0])
        if repeated := pairing.made_more_often_by(call):
            yield Departure("repeated", call, end, deed=f"called {repeated.name} more often")


def _raiser_behind(call: Call, given: list[Mismatch], pairing: Pairing) -> Call | None:
    """When it, or a caller that is new to this point, was handed an exception: what raised that."""
    if f"{given[0].path.partition('.')[0]}.error_type" in call.errors:
        handler = call
    elif call.parent and call.parent.errors and call.parent not in pairing.twins:
        handler = call.parent
    else:
        return None
    ended = (c for c in pairing.now if c.left is None and c.end < handler.start)
    return max(ended, key=lambda each: (each.end, each.start), default=None)


def _follows(later: Departure, earlier: Departure) -> bool:
    """Whether it arose in a call that had been handed the earlier difference."""
    maker = later.maker
    if maker is None:
        return False
    # A call whose own arguments are seen to be as before was not handed it.
    may_have = later.kind == "given" or not maker.given
    is_below = maker is earlier.call or (may_have and maker.is_within(earlier.call))
    was_given = earlier.kind == "given" and is_below
    return was_given or later.raiser is earlier.call or earlier.call.is_within(maker)
