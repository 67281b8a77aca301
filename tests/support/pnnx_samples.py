"""Small graphs in pnnx's text form."""

import zipfile

from support.models import rand

# In pnnx's vocabulary.
CLASSIFIER = """7767517
13 12
pnnx.Input           pnnx_input_0 0 1 0 #0=(1,3,?,?)f32
nn.Conv2d            conv 1 1 0 1 bias=True in_channels=3 kernel_size=(1,1) out_channels=16 padding=same \
padding_mode=zeros stride=(1,1) @bias=(16)f32 @weight=(16,3,1,1)f32 #1=(1,16,?,?)f32
pnnx.Attribute       scale 0 1 2 @data=(16,1,1)f32 #2=(16,1,1)f32
pnnx.Expression      pnnx_expr_0 2 1 1 2 3 expr=add(mul(@0,@1),1.000000e+00)
nn.ReLU6             act 1 1 3 4
pnnx.Expression      pnnx_expr_1 1 1 0 5 expr=[size(@0,0),16,int(mul(size(@0,2),size(@0,3)))]
Tensor.reshape       view 2 1 4 5 6 $input=4 $shape=5 #6=(1,16,?)f32
pnnx.Expression      pnnx_expr_2 1 1 0 7 expr=size(@0,-2)
Tensor.slice         head 2 1 6 7 8 dim=-1 start=0 step=1 $input=6 $end=7 #8=(1,16,?)f32
torch.mean           pool 1 1 8 9 dim=(2) keepdim=False $input=8
nn.Linear            fc 1 1 9 10 bias=False in_features=16 out_features=5 @weight=(5,16)f32 #10=(1,5)f32
prim::TupleConstruct both 2 1 8 10 11
pnnx.Output          pnnx_output_0 1 0 11
"""
CLASSIFIER_WEIGHTS = {
    "conv.weight": rand(16, 3, 1, 1),
    "conv.bias": rand(16),
    "scale.data": rand(16, 1, 1),
    "fc.weight": rand(5, 16),
}

# As version 1 of the format was saved. Users keep such files: this text must never need a change.
SAVED = """7767517
12 8
pnnx.Format     op_0 0 0 version=1
pnnx.Input      op_1 0 1 0 name=x #0=(1,16,%t)f32
pnnx.Assume     op_2 0 0 left={t} relation=equals right={2*(t//2)}
nn.Conv1d       op_5 1 1 0 1 bias=False in_channels=16 out_channels=16 kernel_size=(1) padding_mode=zeros stride=(1) \
padding=(0) dilation=(1) groups=1 @weight=(16,16,1)f32 #1=(1,16,%2*{t//2})f32
Tensor.reshape  op_6 1 1 1 2 shape=(1,16,{(t//2)},2) #2=(1,16,%{t//2},2)f32
torch.sum       op_7 1 1 2 3 dim=(3) keepdim=False
pnnx.Expression op_8 1 1 3 4 expr=mul(@0,0.5)
pnnx.Attribute  op_9 0 1 5 data={2*(t//2)} dtype=i64
torch.add       op_10 2 1 4 5 6
torch.argmax    op_11 1 1 6 7 dim=1
pnnx.Output     op_12 1 0 6 name=the%20sums
pnnx.Output     op_13 1 0 7 name=best
"""
SAVED_WEIGHTS = {"op_5.weight": rand(16, 16, 1)}


def written(folder, text, weights=()):
    with zipfile.ZipFile(folder / "model.pnnx.bin", "w") as archive:
        for name, array in dict(weights).items():
            with archive.open(name, "w", force_zip64=True) as entry:
                entry.write(array.tobytes())
    (path := folder / "model.pnnx.param").write_bytes(text.encode(errors="surrogateescape"))
    return path
