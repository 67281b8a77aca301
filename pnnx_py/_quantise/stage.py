"""The pass that decides which layers compute in int8: those that gain from it, as far as the budget goes."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._errors import OptionError, listing, suggestion
from .._ir.graph import Graph
from .._ncnn.manifest import manifest_of
from .._verify.model.samples import Sample
from .costs import CPUS, Cost, costs_of, nanoseconds
from .search import Lab, Search
from .sites import Convolution, Site, sites_of
from .trials import Requests, ask
from .wishes import Wishes, is_named

TYPICAL_SIZE = 64  # of an open axis, where no sample tells
_WEIGHTED = ("Conv", "Gather", "Gemm", "MatMul")


def quantise(graph: Graph, wishes: Wishes, lab: Lab | None) -> None:
    """Sets the parameters that the rules in `patterns/int8` act on, and notes the outcome in `graph.int8`."""
    sites, manifest = sites_of(graph), manifest_of(graph)
    _check_names(graph, sites, wishes, calibrated=lab is not None)
    if samples := lab.samples(manifest) if lab else None:
        samples.check_varied()
    sizes = graph.sizes.sample(TYPICAL_SIZE) | (_sizes_in(samples[0], manifest) if samples else {})
    costs = costs_of(sites, sizes, graph.target)
    unforced = [site for site in sites if not is_named(site.layer, wishes.force_int8)]
    reasons = {site: "slower" for site in unforced if not costs[site].gain}
    if not samples:
        reasons |= {site: "values" for site in unforced if _makes_shared_values(site)}
    reasons |= {site: "by request" for site in sites if is_named(site.layer, wishes.keep_float)}
    wanted = {site: costs[site] for site in sites if site not in reasons}
    requests: Requests = {site: {"int8": True} for site in wanted if not isinstance(site, Convolution)}
    facts, sensitivities = dict[str, Any](), dict[Site, float]()
    if lab and samples and wanted:
        with np.errstate(all="ignore"):
            found = (search := Search(graph, lab, samples, wanted, wishes)).run(nanoseconds(sites, sizes))
        requests, sensitivities = found.requests, dict(found.sensitivities)
        facts = {"samples": len(samples), "held_apart": len(search.held_apart), "budget": _rounded(wishes.budget)}
        facts |= {"error": _rounded(found.error), "size": _rounded(found.size)}
        graph.notes += [found.timing] * bool(requests)  # it never repeats, so it stays out of the files
    else:
        _say_what_samples_add(graph, [cost for site, cost in wanted.items() if site not in requests])
    if lab and graph.target.device is None:
        _say_what_a_target_adds(graph, [site for site in sites if reasons.get(site) == "slower"], sites, sizes)
    ask(graph, {site.layer: request for site, request in requests.items()})
    reasons |= {site: "over budget" if lab else "needs samples" for site in wanted if site not in requests}
    graph.int8 = facts | {"layers": [entry_for(site, reasons.get(site), sensitivities.get(site)) for site in sites]}


def _makes_shared_values(site: Site) -> bool:
    """Whether it fills a cache of values that heads share. In SmolLM2, those 3% of the weights add 21% of the noise."""
    y = site.layer.outputs[0]
    while len(y.readers) == 1 and (reader := next(iter(y.readers))).type in ("ncnn.Reshape", "ncnn.Permute"):
        y = reader.outputs[0]
    caches = (reader.operands for reader in y.readers if reader.type == "ncnn.SDPA" and reader.params["kv_cache"])
    return any(y is values and values.shape[0] != queries.shape[0] for queries, _, values, *_ in caches)


def _sizes_in(sample: Sample, manifest: Mapping[str, Any]) -> dict[str, int]:
    axes = (axis for entry in manifest["inputs"] for axis in zip(entry["shape"], sample.feeds[entry["name"]].shape))
    return {name: size for name, size in axes if isinstance(name, str)}


def _check_names(graph: Graph, sites: list[Site], wishes: Wishes, *, calibrated: bool) -> None:
    for name in (*wishes.force_int8, *wishes.keep_float):
        if not any(is_named(layer, [name]) for layer in graph):
            known = [origin.name for site in sites for origin in site.layer.origins]
            raise OptionError(f"no layer comes from a node named {listing([name])}{suggestion(name, known)}")
    for name in wishes.force_int8:
        named = [site for site in sites if is_named(site.layer, [name])]
        if not named:
            kinds = "two-dimensional convolutions, products with stored weights and tables that need not be exact"
            raise OptionError(f"{listing([name])} has no int8 form; only {kinds} have one")
        if not calibrated and all(isinstance(site, Convolution) for site in named):
            raise OptionError(f"{listing([name])} is a convolution, which is quantised only with --sample")


def _say_what_samples_add(graph: Graph, waiting: list[Cost]) -> None:
    if waiting:
        saved = f"saving about {sum(cost.gain for cost in waiting):.0%} of the time in layers with weights"
        graph.notes.append(f"with --sample, --int8 could also quantise {len(waiting)} convolution(s), {saved}")


def _say_what_a_target_adds(graph: Graph, slower: list[Site], sites: list[Site], sizes: Mapping[str, int]) -> None:
    for device in CPUS:
        costs = costs_of(sites, sizes, dataclasses.replace(graph.target, device=device))
        if count := sum(costs[site].gain > 0 for site in slower):
            graph.notes.append(f"{count} more layer(s) are faster in int8 on {device} alone; see --target {device}")


def entry_for(site: Site, reason: str | None, sensitivity: float | None) -> dict[str, Any]:
    names = [origin.name for origin in site.layer.origins if origin.type.rpartition(".")[2] in _WEIGHTED]
    entry = {"node": (*names, site.layer.origin.name)[0], "int8": reason is None}
    return (
        entry | ({"why": reason} if reason else {}) | ({} if sensitivity is None else {"error": _rounded(sensitivity)})
    )


def _rounded(number: float) -> float | None:
    """JSON has no infinity."""
    return float(f"{number:.3g}") if math.isfinite(number) else None
