"""Rival explanations of a failure, each with its own prediction and the probe that tests it."""

from collections.abc import Iterator, Sequence

from runfacts.diagnostics.case import Bundle, Case
from runfacts.diagnostics.diagnostic import Cause, Cost, Suspect
from runfacts.diagnostics.findings import Finding, Theory, Unknown
from runfacts.diagnostics.suspects.scene import Scene

NO_RIVAL = Unknown(
    "The evidence supports no further hypothesis.",
    "A passing run of the same step, or the code that ran.",
    "Record the step with `runfacts run`, and pass a good run as --against.",
)
_CHANCE = Theory(
    "environment",
    "It depends on order, timing or chance.",
    "Run alone and repeated, the step sometimes passes.",
    "rerun_alone",
)
_SUSPECTS_TO_TEST = 3
# Three each: of the baseline, the control, the treatment and a rival.
_TRIALS = 12
# What `runfacts probe` chooses and runs by itself.
_UNAIDED = (
    "rerun_alone", "reorder", "hash_seed", "time_zone", "bind", "set_variable", "pin_dependency",
    "revert_function", "revert_changes",
)  # fmt: skip
_BY_HAND = "A person must try this."


def theories_of(scene: Scene, lead: Finding, suspects: Sequence[Suspect]) -> list[Theory]:
    """Likeliest first. What a detector supposes leads, unless a change stands against it."""
    ranked = list(_of_suspects(scene, suspects[:_SUSPECTS_TO_TEST]))
    probe = ranked[0].probe if ranked else "patch_function"
    outranks = probe == "reorder" or (probe != "patch_function" and not lead.is_direct)
    ahead = ranked[:1] if outranks else []
    theories = [*ahead, *lead.theories, *ranked, *(each.theory for each in scene.circumstances)]
    step = scene.failures[0].bundle.step
    if step and step.type in ("test", "command"):
        if scene.changes:
            when = next(iter(scene.changes.values())).when
            statement = f"It was broken by something that changed {when}."
            prediction = "With all of those changes reverted, the step passes."
            theories.append(Theory("code", statement, prediction, "revert_changes"))
        theories.append(_CHANCE)
    unique: dict[tuple[str, str | None], Theory] = {}
    for theory in theories:
        unique.setdefault((theory.probe, theory.target), theory)
    return list(unique.values())


def likeliest_cause(
    scene: Scene, lead: Finding, theories: Sequence[Theory], suspects: Sequence[Suspect]
) -> Cause:
    first, theory = next(iter(suspects), None), next(iter(theories), None)
    if theory and theory.probe not in ("revert_function", "patch_function", "rerun_alone"):
        return Cause(
            status="candidate",
            kind=theory.kind,
            statement=theory.statement,
            identity=theory.identity,
        )
    if first and first.function:
        name = _name(scene, first)
        return Cause(
            status="candidate",
            kind="code",
            statement=f"The likeliest place of the fault is {name} in {first.file}.",
            file=first.file,
            function=first.function,
        )
    if first and first.operation:
        statement = f"{first.operation} in {first.service or 'its service'}: {first.reasons[0]}."
        return Cause(status="candidate", kind=lead.detector.risk_class, statement=statement)
    return Cause(status="unknown", kind="unknown", statement="The evidence points to no cause.")


def aid_needed(theory: Theory, case: Case) -> str | None:
    """What a person must do for its probe. None when `runfacts probe` runs it unaided."""
    if case.world is None:
        return _BY_HAND
    providers = any(seen.record.panel == "external" for seen in case.panels)
    match theory.probe:
        case "patch_function":
            return "A person or an agent must give the probe a --patch."
        case "replace_response" if providers:
            return "A person or an agent must give the probe an answer to --inject."
        case "replay_provider" if providers and "provider:unknown" not in (theory.identity or ""):
            return None
    return None if theory.probe in _UNAIDED else _BY_HAND


def cost_of(theory: Theory, bundle: Bundle) -> Cost | None:
    """At the least, going by this run's own times. None when the run cannot be repeated."""
    case, step = bundle.case, bundle.step
    began = case.world.time_unix_nano if case.world else None
    if not (began and step and step.start_unix_nano and step.end_unix_nano):
        return None
    first = min(each.start_unix_nano or step.start_unix_nano for each in case.steps.values())
    own_start = first if theory.probe == "reorder" else step.start_unix_nano
    nanoseconds = max(0, first - began) + step.end_unix_nano - own_start
    return Cost(trials=_TRIALS, seconds=round(_TRIALS * nanoseconds / 1e9, 1))


def _of_suspects(scene: Scene, suspects: Sequence[Suspect]) -> Iterator[Theory]:
    changed = {(definition.file, definition.name) for definition in scene.changes}
    outside = {each.theory.identity: each.theory for each in scene.circumstances}
    for rank, suspect in enumerate(suspects):
        edited = (suspect.file, suspect.function) in changed
        if suspect.identity in outside:
            yield outside[suspect.identity]
        elif suspect.function and (edited or rank < 2):
            yield Theory(
                "code",
                f"The {'change to' if edited else 'code of'} {_name(scene, suspect)} is wrong.",
                f"With only it {'reverted' if edited else 'corrected'}, the step passes.",
                "revert_function" if edited else "patch_function",
                f"{suspect.file}:{suspect.function}",
            )


def _name(scene: Scene, suspect: Suspect) -> str:
    """A constant goes by its own name, and not by its module's or its class's."""
    definition = scene.codebase.outline(suspect.file or "").at(suspect.line, suspect.function)
    return (
        str(suspect.function) if definition.kind == "function" else definition.name_at(suspect.line)
    )
