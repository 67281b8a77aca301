"""The pass that gives a quantised model int8 layers where they gain. It needs no samples: the model has the scales."""

from .._ir.graph import Graph
from .._ir.schema import Params
from .costs import Cost, costs_of
from .own_grids import own_request
from .sites import Convolution, Site, sites_of
from .stage import TYPICAL_SIZE, entry_for
from .trials import ask


def adopt_scales(graph: Graph) -> None:
    """Sets the parameters that the rules in `patterns/int8` act on, and notes the outcome in `graph.int8`."""
    costs = costs_of(sites_of(graph), graph.sizes.sample(TYPICAL_SIZE), graph.target)
    answers = {site: _answer(site, cost) for site, cost in costs.items()}
    reasons = {site: answer for site, answer in answers.items() if isinstance(answer, str)}
    ask(graph, {site.layer: answer for site, answer in answers.items() if not isinstance(answer, str)})
    graph.int8 = {"from_model": True, "layers": [entry_for(site, reasons.get(site), None) for site in costs]}


def _answer(site: Site, cost: Cost) -> Params | str:
    """The request for the layer, or why it stays in float."""
    if not site.layer.quantised:
        return "float in the model"
    if not cost.gain:
        return "slower"
    return own_request(site, cost) if isinstance(site, Convolution) else {"int8": True}
