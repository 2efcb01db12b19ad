"""Signals from the sampled calls: which code did something else than when the step passed."""

from collections.abc import Iterator

from runfacts.diagnostics.contrast.departures import Departure, Pairing
from runfacts.diagnostics.contrast.samples import Call
from runfacts.diagnostics.paths import is_code
from runfacts.diagnostics.suspects.changes import Change
from runfacts.diagnostics.suspects.outline import Definition, names_in
from runfacts.diagnostics.suspects.scene import Clue, Scene

# The first difference may be a harmless one, so the next few count too.
_SHARES = (1, 0.6, 0.4)
_UNSEEN_EFFECT, _UNCHANGED = 0.5, 0.4


def made_a_difference(scene: Scene) -> Iterator[Clue]:
    pairing = _pairing(scene)
    strongest: dict[Definition, Clue] = {}
    for share, departure in zip(_SHARES, pairing.departures if pairing else (), strict=False):
        assert pairing
        for definition, strength, reason in _behind(scene, pairing, departure):
            known = strongest.get(definition)
            if known is None or known.strength < share * strength:
                strongest[definition] = Clue(definition, share * strength, reason)
    yield from strongest.values()


def did_as_before(scene: Scene) -> Iterator[Clue]:
    if pairing := _pairing(scene):
        for call, is_telling in pairing.did_as_before():
            if (definition := _code(scene, call)) in scene.changes:
                yield Clue(definition, 1 if is_telling else 0.2)


def entered_after_the_difference(scene: Scene) -> Iterator[Clue]:
    pairing = _pairing(scene)
    if pairing and pairing.departures:
        firsts = {_code(scene, call): call for call in reversed(_of_edited_files(scene, pairing))}
        for definition, call in firsts.items():
            if call.start > pairing.departures[0].time and definition in scene.changes:
                yield Clue(definition, 1)


def _behind(
    scene: Scene, pairing: Pairing, departure: Departure
) -> Iterator[tuple[Definition, float, str | None]]:
    """The function in which it arose, and the changes that that function could feel."""
    maker, said = _maker(scene, departure), str(departure)
    if maker:
        yield maker, 1 if maker in scene.changes else _UNCHANGED, said
    cleared = {call.function for call, is_telling in pairing.did_as_before() if is_telling}
    helpers = set()
    for call in _of_edited_files(scene, pairing):
        definition = _code(scene, call)
        change = scene.changes.get(definition)
        if change and call.start < departure.time and call.function not in cleared:
            is_inner = departure.maker is not None and call.is_within(departure.maker)
            if is_inner and change.is_new:
                helpers.add(definition)
                yield definition, 1, f"ran just before {said}"
            elif is_inner or maker not in scene.changes:
                yield definition, _UNSEEN_EFFECT * (1.6 if is_inner else 1), None
    callee = _code(scene, departure.call)
    names = {mismatch.path.split(".")[0].split("[")[0] for mismatch in departure.mismatches}
    if departure.kind == "given" and (change := scene.changes.get(callee)):
        # A default may have changed.
        if any(callee.line in edit.lines and names & names_in(edit.new) for edit in change.edits):
            yield callee, 0.8, said
    used = {name for each in [maker, *helpers] if each for name in each.names}
    for definition, change in scene.changes.items():
        if definition.kind != "function":
            if _edited_names(definition, change) & used:
                yield definition, 1, f"{said}, and that code uses what was edited"
            elif maker not in scene.changes:
                yield definition, 1 if not is_code(definition.file) else _UNSEEN_EFFECT, None


def _edited_names(definition: Definition, change: Change) -> set[str]:
    lines = {line for edit in change.edits for line in edit.lines}
    names = {each.name for each in definition.constants if lines & each.lines.keys()}
    return names | {definition.short_name}


def _maker(scene: Scene, departure: Departure) -> Definition | None:
    if departure.kind != "given":
        return _code(scene, departure.call)
    site = departure.call.site
    return scene.codebase.outline(site[0]).at(site[1]) if site else None


def _pairing(scene: Scene) -> Pairing | None:
    return scene.contrast.pairing if scene.contrast else None


def _of_edited_files(scene: Scene, pairing: Pairing) -> list[Call]:
    files = {definition.file for definition in scene.changes}
    return [call for call in pairing.now if call.file in files]


def _code(scene: Scene, call: Call) -> Definition:
    return scene.codebase.outline(call.file).at(call.line, call.name)
