"""pnnx's vocabulary: each operator's inputs, and its parameters with PyTorch's defaults."""

import re
from collections.abc import Iterator

from ..._ir.schema import REQUIRED, Schema, functional_type
from ..._ir.text.lines import read_value
from .. import PNNX_PREFIX
from .values import with_computed

WEIGHTS = "weights"  # the parameter that holds all of a module's weights, by name

# These mean in pnnx what they mean in the core, so they need no rule.
_LIKE_CORE = {
    "torch": "sqrt exp expm1 log log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh floor ceil trunc "
    "abs neg sign round square reciprocal rsqrt erf isnan logical_not logical_and logical_or logical_xor maximum "
    "minimum gt ge eq where remainder fmod div matmul flip cumsum gather",
    "F": "relu sigmoid silu mish leaky_relu elu gelu hardsigmoid hardswish softmax linear",
    "Tensor": "permute",
}
LIKE_CORE = {f"{prefix}.{name}" for prefix, names in _LIKE_CORE.items() for name in names.split()}

# `types: inputs | parameters`. N stands for 1, 2 and 3, `?` marks an optional input, and `*` any number of them.
_RECURRENT = "input_size hidden_size num_layers=1 bias=True batch_first=False bidirectional=False weights=None"
_RESIZE = "size=None scale_factor=None"
_SIGNATURES = f"""
F.convNd: input weight bias? | stride=1 padding=0 dilation=1 groups=1 padding_mode=zeros
F.conv_transposeNd: input weight bias? | stride=1 padding=0 output_padding=0 groups=1 dilation=1
F.max_poolNd: input | kernel_size stride=None padding=0 dilation=1 ceil_mode=False return_indices=False
F.avg_poolNd: input | kernel_size stride=None padding=0 ceil_mode=False count_include_pad=True divisor_override=None
F.lp_poolNd: input | norm_type kernel_size stride=None ceil_mode=False
F.adaptive_avg_poolNd: input | output_size
F.adaptive_max_poolNd: input | output_size return_indices=False
F.pixel_shuffle: input | upscale_factor
F.pixel_unshuffle: input | downscale_factor
F.channel_shuffle aten.channel_shuffle: input | groups
F.unfold: input | kernel_size dilation=1 padding=0 stride=1
F.fold: input | output_size kernel_size dilation=1 padding=0 stride=1
F.pad: input | pad mode=constant value=None
nn.ZeroPadNd nn.ReflectionPadNd nn.ReplicationPadNd nn.CircularPadNd: input | padding
nn.ConstantPadNd: input | padding value
F.interpolate F.upsample: input | {_RESIZE} mode=nearest align_corners=None recompute_scale_factor=None antialias=False
F.upsample_nearest F.upsample_bilinear: input | {_RESIZE}
F.grid_sample: input grid | mode=bilinear padding_mode=zeros align_corners=False
F.batch_norm: input running_mean running_var weight? bias? | eps=1e-5
F.instance_norm: input running_mean? running_var? weight? bias? | eps=1e-5 use_input_stats=None
nn.InstanceNormNd: input running_mean? running_var? weight? bias? | eps=1e-5
F.group_norm: input weight? bias? | num_groups eps=1e-5
F.layer_norm: input weight? bias? | normalized_shape eps=1e-5
F.rms_norm: input weight? | normalized_shape eps=None
F.local_response_norm: input | size alpha=1e-4 beta=0.75 k=1.0
F.normalize: input | p=2 dim=1 eps=1e-12
F.embedding: input weight | scale_grad_by_freq=False sparse=False
F.prelu: input weight |
F.relu6 F.selu F.tanh F.softsign F.tanhshrink F.logsigmoid nn.Softmax2d: input |
F.celu: input | alpha=1.0
F.hardtanh: input | min_val=-1.0 max_val=1.0
F.hardshrink F.softshrink: input | lambd=0.5
F.softplus: input | beta=1.0 threshold=20.0
F.threshold: input | threshold value
F.rrelu: input | lower=0.125 upper=0.3333333333
F.glu: input | dim=-1
F.log_softmax F.softmin: input | dim
F.scaled_dot_product_attention: query key value attn_mask? | dropout_p=0.0 is_causal=False scale=None enable_gqa=False
nn.MultiheadAttention: query key? value? key_padding_mask? attn_mask? | embed_dim num_heads kdim=None vdim=None \
    bias=True batch_first=False add_bias_kv=False add_zero_attn=False weights=None
nn.RNN: input initial_h? | {_RECURRENT} nonlinearity=tanh
nn.GRU: input initial_h? | {_RECURRENT}
nn.LSTM: input initial_h? initial_c? | {_RECURRENT} proj_size=0
torch.add torch.sub: input other | alpha=1
torch.mul torch.pow torch.floor_divide torch.atan2 torch.logaddexp torch.lt torch.le torch.ne: input other |
torch.bitwise_and torch.bitwise_or torch.bitwise_xor: input other |
torch.bitwise_not torch.log10 torch.t aten.mT aten.isnan: input |
torch.clone Tensor.clone Tensor.contiguous: input | memory_format=None
torch.bmm torch.mm: input mat2 |
torch.addmm torch.baddbmm: input mat1 mat2 | beta=1 alpha=1
aten.addcmul: input tensor1 tensor2 | value=1
torch.einsum: * | equation
torch.clamp: input min? max? |
aten.clamp_min aten.clamp_max aten.outer: input other |
aten.lerp: input end weight |
aten.any aten.all: input | dim=None keepdim=False
Tensor.masked_fill: input mask value |
Tensor.fill: input value |
Tensor.to: input | dtype copy=False non_blocking=False memory_format=None
Tensor.type_as Tensor.expand_as Tensor.reshape_as aten.view_as: input other |
torch.sum torch.mean torch.prod torch.amax torch.amin torch.logsumexp: input | dim=None keepdim=False
torch.max torch.min torch.argmax torch.argmin: input | dim=None keepdim=False
torch.var torch.std: input | dim=None unbiased=True correction=None keepdim=False
torch.norm: input | p=2 dim=None keepdim=False
torch.topk: input | k dim=-1 largest=True sorted=True
Tensor.size: input | dim=None
Tensor.reshape Tensor.view: input | shape
Tensor.expand Tensor.repeat: input | sizes
Tensor.unflatten: input | dim sizes
torch.tile: input | dims
torch.repeat_interleave: input | repeats dim=None
torch.flatten: input | start_dim=0 end_dim=-1
torch.squeeze: input | dim=None
torch.unsqueeze torch.unbind: input | dim
torch.transpose: input | dim0 dim1
aten.movedim: input | source destination
aten.tril aten.triu: input | diagonal=0
torch.cat torch.stack: * | dim=0
torch.roll: input | shifts dims=None
torch.chunk: input | chunks dim=0
torch.split: input | split_size_or_sections dim=0
torch.tensor_split: input | sections=None indices=None dim=0
torch.narrow: input | dim start length
torch.index_select: input index | dim
Tensor.select: input | dim index
Tensor.slice: input | dim=None start=None end=None step=None select=None \
    dims=None starts=None ends=None steps=None selects=None
Tensor.slice_copy: input src | dim=None start=None end=None step=None select=None \
    dims=None starts=None ends=None steps=None selects=None
Tensor.index: * |
torch.scatter_add: input index src | dim
aten.one_hot: input | num_classes
aten.sort: input | dim=-1 descending=False
torch.arange: | end start=0 step=1 dtype=None
torch.zeros torch.ones: | size dtype=None
torch.full: fill_value | size dtype=None
torch.zeros_like torch.ones_like: input | dtype=None
torch.full_like: input fill_value | dtype=None
Tensor.new_zeros Tensor.new_ones: input | size dtype=None
Gather GatherElements: data indices | axis=0
GatherND: data indices | batch_dims=0
Expand: input shape |
TopK: input k | axis=-1 largest=1 sorted=1
Mod: a b | fmod=0
IsNaN: input |
Pad: input | pads value=0.0
pnnx.Stated: input | shape
"""
_MODULES = {"nn.UpsamplingNearest2d": "F.upsample_nearest", "nn.UpsamplingBilinear2d": "F.upsample_bilinear"}


def _signatures() -> Iterator[tuple[str, tuple[list[str], list[str]]]]:
    for types, inputs, params in (re.split("[:|]", line) for line in _SIGNATURES.strip().splitlines()):
        for type_ in {re.sub("Nd$", f"{n}d", type_) for type_ in types.split() for n in (1, 2, 3)}:
            yield type_, (inputs.split(), params.split())


_DECLARED = dict(_signatures())
_KNOWN = (*_DECLARED, *LIKE_CORE)


def function_of(type_: str) -> str:
    """A module is read as its function, unless it has a signature of its own."""
    return type_ if type_ in _DECLARED else _MODULES.get(type_) or functional_type(type_, _KNOWN)


def pnnx_schema(type_: str) -> Schema | None:
    if type_ not in _DECLARED:
        return None
    inputs, params = _DECLARED[type_]
    pairs = (param.partition("=") for param in params)
    return Schema(
        type=PNNX_PREFIX + type_,
        inputs=tuple(name.rstrip("?") for name in inputs if name != "*"),
        required_inputs=sum(name.isidentifier() for name in inputs),
        variadic="*" in inputs,
        defaults={name: read_value(default) if default else REQUIRED for name, _, default in pairs},
        level=with_computed,
    )
