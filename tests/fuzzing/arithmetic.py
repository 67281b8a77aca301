"""Steps that compute element by element, or along axes."""

import math

import numpy as np

from .draft import need, step


@step(4)
def activation(g, x):
    kind = g.pick(
        *("Relu", "Sigmoid", "Tanh", "Abs", "Neg", "Erf", "Exp", "Sin", "Cos", "Atan", "Softplus", "Softsign"),
        *("HardSigmoid", "HardSwish", "Mish", "Gelu", "Elu", "Selu", "LeakyRelu", "Floor", "Round", "Sign", "Identity"),
    )
    return g.op(kind, x, rounds=kind not in ("Relu", "Abs", "Neg", "Floor", "Round", "Sign", "Identity"))


@step(1)
def positive_function(g, x):
    return g.op(g.pick("Sqrt", "Log", "Reciprocal"), g.op("Add", g.op("Abs", x), 0.5), rounds=True)


@step(1)
def gate(g, x):
    return g.op("Mul", x, g.op(g.pick("Sigmoid", "HardSigmoid"), x, rounds=True), rounds=True)


@step(1)
def clip(g, x):
    return g.op("Clip", x, g.pick(None, 0.0, -0.5), g.pick(None, 0.7, 6.0))


@step(1)
def prelu(g, x):
    return g.op("PRelu", x, g.weight_for(x), rounds=True)


@step(8)
def arithmetic(g, x):
    kind, other = g.pick("Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min"), g.partner(x)
    if kind == "Div":
        return g.op(kind, x, g.op("Add", g.op("Abs", other), 0.5), rounds=True)
    return g.op(kind, *g.shuffled([x, other]), rounds=kind not in ("Max", "Min"))


@step(1)
def power(g, x):
    return g.op("Pow", x, g.pick(2.0, 3.0, 1.0, 0.5, -1.0), rounds=True)


@step(4)
def reduction(g, x):
    kind = g.pick("Sum", "Mean", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    axes, since = g.axes(x) if g.chance(0.9) else None, 13 if kind == "Sum" else 18
    # In a long product, the order decides whether it overflows before it underflows.
    need(kind != "Prod" or all(math.prod(v.shape[a] for a in axes or range(x.rank)) <= 48 for v in x.values))
    return g.with_axes(f"Reduce{kind}", x, axes, since, keepdims=g.pick(0, 1, 1), rounds=kind not in ("Max", "Min"))


@step(2)
def softmax(g, x):
    return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.axis(x), rounds=True)


@step(1)
def cumsum(g, x):
    return g.op("CumSum", x, g.axis(x), exclusive=g.pick(0, 1), reverse=g.pick(0, 1), rounds=True)


def _condition(g, x):
    test = g.op(g.pick("Greater", "Less", "GreaterOrEqual", "LessOrEqual", "Equal"), x, g.partner(x))
    if g.chance(0.3):
        return g.op(g.pick("And", "Or", "Xor"), test, g.op("Greater", g.partner(x), 0.2))
    return g.op("Not", test) if g.chance(0.2) else test


@step(3)
def select(g, x):
    if g.chance(0.3):
        return g.op("Cast", _condition(g, x), to=1)
    return g.op("Where", _condition(g, x), *g.shuffled([x, g.partner(x)]))


@step(1)
def integers(g, x):
    whole = g.op("Cast", g.op("Mul", x, 7.3, rounds=True), to=g.pick(6, 7))
    other = np.array(g.pick(2, 3, -3, 7), whole.dtype)
    return g.op("Cast", g.op(g.pick("Add", "Mul", "Div", "Mod", "Max"), whole, other), to=1)


@step(1)
def extreme_position(g, x):
    return g.op("Cast", g.op(g.pick("ArgMax", "ArgMin"), x, axis=g.axis(x), keepdims=g.pick(0, 1)), to=1)


@step(1)
def top(g, x):
    a = g.axis(x)
    values, places = g.op("TopK", x, [g.between(1, x.least(a))], axis=a, largest=g.pick(0, 1), outputs=2)
    return [values, g.op("Cast", places, to=1)]
