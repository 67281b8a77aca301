"""Tiny decoders in the forms that exporters publish, and greedy decoding on onnxruntime."""

import numpy as np
import onnx
import onnxruntime

from .models import model_of, rand

WORDS, POSITIONS, WIDTH = 50, 160, 64  # four heads of 16, and two of keys and values
ANGLES = np.arange(POSITIONS)[:, None] * 0.5 ** np.arange(8)
WEIGHTS = {
    "table": rand(WORDS, WIDTH),
    "places": rand(POSITIONS, WIDTH),
    "wq": rand(WIDTH, 64, seed=1) / 8,
    "wk": rand(WIDTH, 32, seed=2) / 8,
    "wv": rand(WIDTH, 32, seed=3) / 8,
    "wqkv": rand(WIDTH, 128) / 8,
    "wide": rand(WIDTH, 192) / 8,
    "wide_bias": rand(192),
    "head": rand(WIDTH, WORDS) / 8,
    "gain": 1 + rand(WIDTH) / 8,
    "cosines": np.cos(ANGLES),
    "sines": np.sin(ANGLES),
    "rates": np.tile(0.5 ** np.arange(8), 2),
    "sinks": rand(4),
    "nibbles": np.random.default_rng(0).integers(0, 256, (128, 2, 16), np.uint8),
    "steps": np.full(256, 1 / 32),
    "nothing": np.zeros((0, 2, 1, 16)),
    "zero": 0,
    "unit": 1,
    "second": 2,
    "one": [1],
    "two": [2],
    "lowest": np.finfo(np.float32).min,
    "quarter": 0.25,
    "heads": [0, 0, -1, 16],
    "joined": [0, 0, -1],
    "twice": [1, 1, 2, 1, 1],
    "four_heads": [1, 4, -1, 16],
}
PASTS = "float[batch,2,past,16] old_k, float[batch,2,past,16] old_v"
HEAD = "sum = Add(x, mixed) logits = MatMul(sum, head)"


def apart(name, source, weight):
    return f"""{name}_all = MatMul({source}, {weight}) {name}_apart = Reshape({name}_all, heads)
        {name} = Transpose<perm=[0,2,1,3]>({name}_apart)"""


def rotated(name):
    return f"""{apart(f"{name}0", "x", f"w{name}")}
        {name}_low, {name}_high = Split<axis=3, num_outputs=2>({name}0) {name}_minus = Neg({name}_high)
        {name}_turned = Concat<axis=3>({name}_minus, {name}_low)
        {name}_cos = Mul({name}0, cos) {name}_sin = Mul({name}_turned, sin) {name} = Add({name}_cos, {name}_sin)"""


def attended(name, keys, values, shift=""):
    repeated = (
        "{0}_apart = Unsqueeze({1}, two) {0}_twice = Expand({0}_apart, twice) {0} = Reshape({0}_twice, four_heads)"
    )
    return f"""{repeated.format(f"{name}_k", keys)} {repeated.format(f"{name}_v", values)}
        {name}_kt = Transpose<perm=[0,1,3,2]>({name}_k) {name}_raw = MatMul(q, {name}_kt)
        {name}_scaled = Mul({name}_raw, quarter)
        {name}_scores = {f"Add({name}_scaled, {shift})" if shift else f"Identity({name}_scaled)"}
        {name}_shares = Softmax({name}_scores) {name}_heads = MatMul({name}_shares, {name}_v)
        {name}_rows = Transpose<perm=[0,2,1,3]>({name}_heads) {name} = Reshape({name}_rows, joined)"""


def causal(keys, past):
    return f"""lengths = Shape({keys}) total = Gather(lengths, second)
        rows = Range({past}, total, unit) columns = Range(zero, total, unit) column = Unsqueeze(rows, one)
        late = Greater(columns, column) hidden = Cast<to=1>(late) causal = Mul(hidden, lowest)"""


def decoder(inputs, body, outputs="keys, values", opset=21):
    model = model_of(f"({inputs}) => (logits, {outputs}) {{ {body} }}", opset)
    model.opset_import.add(domain="com.microsoft", version=1)
    words = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    model.graph.initializer.extend(
        model_of("() => () {}", **{k: WEIGHTS[k] for k in sorted(words & set(WEIGHTS))}).graph.initializer
    )
    return model


def spelled_out(shift="shift", present="Identity(all_k)"):
    """As optimum exports Llama, but with names that tell nothing, and the values' pair before the keys'."""
    return decoder(
        "int64[batch,n] a, int64[batch,m] b, int64[batch,n] c, float[batch,2,p,16] d, float[batch,2,p,16] e",
        f"""x = Gather(table, a)
        real = Cast<to=1>(c) upright = Unsqueeze(real, two) angles = Mul(upright, rates)
        cos = Cos(angles) sin = Sin(angles) {rotated("q")} {rotated("k")} {apart("v", "x", "wv")}
        all_k = Concat<axis=2>(d, k) values = Concat<axis=2>(e, v) keys = {present}
        old = Shape(d) past = Gather(old, second) {causal("all_k", "past")}
        padding = Sub(unit, b) padded = Cast<to=1>(padding) unseen = Mul(padded, lowest) shift = Min(causal, unseen)
        {attended("mixed", "all_k", "values", shift)} {HEAD}""",
        "values, keys",
    )


def grouped(attributes="", given="q, k, v", more="", lengths="int64[batch,total] attention_mask"):
    """As onnxruntime-genai builds it."""
    counted = """count = ReduceSum(attention_mask, one) less = Sub(count, one) last = Cast<to=6>(less)
        sizes = Shape(attention_mask) size = Gather(sizes, unit) total = Cast<to=6>(size)"""
    return decoder(
        f"int64[batch,n] input_ids, {lengths}, {PASTS}",
        f"""x = Gather(table, input_ids) {counted * ("mask" in lengths)}
        normal = SimplifiedLayerNormalization<axis=-1, epsilon=1e-5>(x, gain)
        q = MatMul(normal, wq) k = MatMul(normal, wk) v = MatMul(normal, wv)
        packed = com.microsoft.MatMulNBits<K=64, N=128, bits=4, block_size=32>(normal, nibbles, steps)
        mixed, keys, values = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2 {attributes}>(
            {given}, old_k, old_v, last, total {more})
        {HEAD}""",
    )


LEARNT = "words = Gather(table, input_ids) placed = Gather(places, position_ids) x = Add(words, placed)"
GPT_INPUTS = "int64[batch,n] input_ids, int64[batch,n] position_ids, int32[batch,total] attention_mask"


def merged(later_shift="causal", more=()):
    """An encoder's decoder, as optimum merges it. The later steps give placeholders for the encoder's keys."""

    def branch(p, appended, encoded, shift):
        outputs = [f"{p}_{name}" for name in ("logits", "keys", "values", "cross_k", "cross_v")]
        return f"""{p} () => ({", ".join([*outputs, *more])}) {{
            x = Gather(table, input_ids) {apart("q", "x", "wq")} {apart("k", "x", "wk")} {apart("v", "x", "wv")}
            {appended} {causal(f"{p}_keys", "past")} {attended("own", f"{p}_keys", f"{p}_values", shift)}
            {encoded} mixed = Add(own, cross) sum = Add(x, mixed) {p}_logits = MatMul(sum, head) }}"""

    outputs = ", ".join(["keys", "values", "all_k", "all_v", *(f"given_{name}" for name in more)])
    later = branch(
        "later",
        """later_keys = Concat<axis=2>(old_k, k) later_values = Concat<axis=2>(old_v, v)
        old = Shape(old_k) past = Gather(old, second)""",
        f"{attended('cross', 'enc_k', 'enc_v')} later_cross_k = Identity(nothing) later_cross_v = Identity(nothing)",
        later_shift,
    )
    first = branch(
        "first",
        "first_keys = Identity(k) first_values = Identity(v) past = Identity(zero)",
        f"""{apart("first_cross_k", "states", "wk")} {apart("first_cross_v", "states", "wv")}
        {attended("cross", "first_cross_k", "first_cross_v")}""",
        "causal",
    )
    return decoder(
        f"""int64[batch,n] input_ids, float[batch,frames,64] states, {PASTS},
        float[batch,2,kept,16] enc_k, float[batch,2,kept,16] enc_v, bool[1] use_cache_branch""",
        f"logits, {outputs} = If<then_branch={later}, else_branch={first}>(use_cache_branch)",
        outputs,
    )


def llama(config, weights):
    """A whole Llama with a tied head, from the configuration and the weights as Hugging Face names them."""
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    size, layers = config["hidden_size"] // heads, range(config["num_hidden_layers"])
    norm = f"SimplifiedLayerNormalization<axis=-1, epsilon={config['rms_norm_eps']}>"
    layer = """a# = {norm}(x#, input_layernorm#) q# = MatMul(a#, q_proj#) k# = MatMul(a#, k_proj#)
        v# = MatMul(a#, v_proj#) mixed#, keys#, values# = com.microsoft.GroupQueryAttention<num_heads={heads},
            kv_num_heads={groups}, do_rotary=1>(q#, k#, v#, old_keys#, old_values#, last, total, cosines, sines)
        o# = MatMul(mixed#, o_proj#) y# = Add(x#, o#) b# = {norm}(y#, post_attention_layernorm#)
        gate# = MatMul(b#, gate_proj#) open# = Sigmoid(gate#) silu# = Mul(gate#, open#) up# = MatMul(b#, up_proj#)
        gated# = Mul(silu#, up#) down# = MatMul(gated#, down_proj#) x{next} = Add(y#, down#)"""
    body = (layer.format(norm=norm, heads=heads, groups=groups, next=n + 1).replace("#", str(n)) for n in layers)
    caches = [f"{side}{n}" for n in layers for side in ("keys", "values")]
    pasts = ", ".join(f"float[batch,{groups},past,{size}] old_{name}" for name in caches)
    angles = np.outer(range(config["max_position_embeddings"]), config["rope_theta"] ** -np.arange(0, 1, 2 / size))
    named = {"cosines": np.cos(angles), "sines": np.sin(angles)}
    for name, array in weights.items():
        *_, kind, _ = path = name.split(".")
        named[kind + path[2] * (path[1] == "layers")] = array.T if kind.endswith("_proj") else array
    model = model_of(
        f"""(int64[batch,n] input_ids, int32[batch] last, int32 total, {pasts}) => (logits, {", ".join(caches)}) {{
        x0 = Gather(embed_tokens, input_ids) {" ".join(body)} normal = {norm}(x{len(layers)}, norm)
        head = Transpose(embed_tokens) logits = MatMul(normal, head) }}""",
        **named,
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


FORMS = {
    "spelled_out": spelled_out,
    "grouped": grouped,
    "grouped_rotary_window": lambda: grouped(", do_rotary=1, local_window_size=3", more=", cosines, sines"),
    "grouped_packed_int4": lambda: grouped(", do_rotary=1, rotary_interleaved=1", 'packed, "", ""', ", cosines, sines"),
    "grouped_given_lengths": lambda: grouped(lengths="int32[batch] last, int32 total"),
    "grouped_softcap_sinks": lambda: grouped(", softcap=2.0", more=', "", "", "", "", sinks'),
    "contrib_attention": lambda: decoder(
        f"{GPT_INPUTS}, float[2,batch,4,past,16] old",
        f"""{LEARNT} mixed, present = com.microsoft.Attention<num_heads=4, unidirectional=1>(
            x, wide, wide_bias, attention_mask, old) {HEAD}""",
        "present",
    ),
    "contrib_multi_head": lambda: decoder(
        f"{GPT_INPUTS}, {PASTS.replace(',2,', ',4,')}",
        f"""{LEARNT} q = MatMul(x, wq) mixed, keys, values = com.microsoft.MultiHeadAttention<num_heads=4,
            unidirectional=1>(q, x, words, wide_bias, attention_mask, "", old_k, old_v) {HEAD}""",
    ),
    "onnx_attention": lambda: decoder(
        f"int64[batch,n] input_ids, int64[batch,n] position_ids, {PASTS}",
        f"""x = Gather(table, input_ids) q0 = MatMul(x, wq) k0 = MatMul(x, wk) v = MatMul(x, wv)
        q = RotaryEmbedding<num_heads=4>(q0, cosines, sines, position_ids)
        k = RotaryEmbedding<num_heads=2>(k0, cosines, sines, position_ids)
        mixed, keys, values = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(q, k, v, "", old_k, old_v)
        {HEAD}""",
        opset=23,
    ),
    "merged": merged,
}


def other_inputs(model):
    return {"states": rand(1, 9, WIDTH)} if any(value.name == "states" for value in model.graph.input) else {}


def logits_of(model, ids):
    """Of each token of a text, which the model gets at once and with an empty past."""
    n, feeds = len(ids), other_inputs(model)
    values = {"b": 1, "attention_mask": 1, "c": np.arange(n), "position_ids": np.arange(n), "last": n - 1, "total": n}
    values |= {"a": ids, "input_ids": ids} | feeds
    for value in model.graph.input:
        tensor, sizes = value.type.tensor_type, {"batch": 1, "n": n, "m": n, "total": n, "frames": 9}
        shape = [dim.dim_value or sizes.get(dim.dim_param, 0) for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[value.name] = np.array(np.broadcast_to(values.get(value.name, 0), shape), dtype)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(["logits"], feeds)[0][0]
