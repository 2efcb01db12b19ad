"""The part of the provenance panel that holds a step's chain, and the identities in it."""

from collections.abc import Iterator

from runfacts.operations.panels.bundle import StepBundle
from runfacts.operations.panels.items import Item, Source
from runfacts.provenance.chain.answer import chain_of
from runfacts.provenance.chain.model import Edge, Gap, Node
from runfacts.provenance.chain.tree import CausalTree

_HOMES = """
    SELECT citation, step, witness, basis FROM records WHERE run = ? AND list_contains(?, citation)
"""


class LinkItem(Item):
    kind: str = "link"
    depth: int
    node: Node
    edge: Edge
    gaps: list[Gap]

    def details(self) -> list[str]:
        return [f"gap: {gap.detail}" for gap in self.gaps]


class IdentityItem(Item):
    kind: str = "identity"
    identity: str


def causes(bundle: StepBundle) -> Iterator[Item]:
    """Nothing for a step that is known to have caused nothing."""
    if bundle.identities is None:
        return
    chain = chain_of(CausalTree.of(bundle.identities(), bundle.step, bundle.spans_read))
    if all(node.kind in ("test", "step") for node in chain.nodes):
        return
    found = [(span.citation, span.step, span.witness, span.basis) for span in bundle.spans]
    if others := {edge.evidence[0] for edge in chain.edges}.difference(row[0] for row in found):
        found += bundle.evidence.snapshot.query(_HOMES, bundle.evidence.run, list(others))
    sources = {
        citation: Source(
            step=step,
            time_unix_nano=None,
            service=None,
            witness=witness,
            basis=basis,
            citation=citation,
        )
        for citation, step, witness, basis in found
    }
    depths: dict[str | None, int] = {None: -1}
    named: dict[str, Source] = {}
    for node, edge in zip(chain.nodes, chain.edges, strict=True):
        source = sources[edge.evidence[0]]
        depths[node.id] = depth = depths[edge.source] + 1
        kind = "" if node.identity.startswith(f"{node.kind}:") else f"{node.kind} "
        yield LinkItem(
            **source,
            summary=f"{kind}{node.identity}" + (f" x{node.count}" if node.count > 1 else ""),
            depth=depth,
            node=node,
            edge=edge,
            gaps=[gap for gap in chain.gaps if gap.node == node.id],
        )
        if node.kind not in ("test", "step"):
            for identity in filter(None, (node.identity, node.code)):
                named.setdefault(identity, source)
    for identity, source in named.items():
        yield IdentityItem(**source, summary=f"touched {identity}", identity=identity)
