"""The public API, which `pnnx_py` offers under its own name."""

from typing import TYPE_CHECKING

from . import _ncnn, _ops  # noqa: F401 (they register the schemas)
from ._driver.convert import Conversion, convert, load, save_ir
from ._driver.pipeline import Pass, Pipeline, RulePass
from ._errors import (
    Declined,
    LimitError,
    ModelError,
    OptionError,
    OutputError,
    PassError,
    PatternError,
    PnnxError,
    RunError,
    ShapeError,
    UnsupportedError,
)
from ._ir import needs
from ._ir.evaluate import evaluate
from ._ir.graph import Graph, Operand, Operator
from ._ir.schema import Descriptor
from ._ir.text.graphs import from_text, to_text
from ._ir.traits import Span, Trait
from ._ncnn.custom import define_custom_layer
from ._ops.define import define_operator
from ._rewrite.callback import Match
from ._sizes.dims import Dim, Shape, Sym, bounds, exact_quotient, product
from ._sizes.expression import SizeExpression

if TYPE_CHECKING:  # `pnnx_py` loads these apart, since a conversion would spend a tenth of its time on them
    from ._driver.checks import verify
    from ._verify.model.verdict import Verdict

__all__ = [
    "Conversion",
    "Declined",
    "Descriptor",
    "Dim",
    "Graph",
    "LimitError",
    "Match",
    "ModelError",
    "Operand",
    "Operator",
    "OptionError",
    "OutputError",
    "Pass",
    "PassError",
    "PatternError",
    "Pipeline",
    "PnnxError",
    "RulePass",
    "RunError",
    "Shape",
    "ShapeError",
    "SizeExpression",
    "Span",
    "Sym",
    "Trait",
    "UnsupportedError",
    "Verdict",
    "bounds",
    "convert",
    "define_custom_layer",
    "define_operator",
    "evaluate",
    "exact_quotient",
    "from_text",
    "load",
    "needs",
    "product",
    "save_ir",
    "to_text",
    "verify",
]
