"""Uses of operators that ONNX's node tests lack. ONNX Runtime gives the expected results.

A case is (operator set, inputs, nodes in ONNX's text form). An input is "name:type[shape]", where a
size with a question mark is dynamic, or "name=type[shape]" for a seeded constant. After a colon
come the bounds of its values. The results are the values whose names start with "y".
"""

MS = "com.microsoft."


def ints(name, *values):
    return f"{name} = Constant<value = int64[{len(values)}] {{{','.join(map(str, values))}}}>() "


def reals(name, *values):
    return f"{name} = Constant<value = float[{len(values)}] {{{','.join(map(str, values))}}}>() "


def scalar(name, value, kind="int64"):
    return f"{name} = Constant<value = {kind} {{{value}}}>() "


END = 2**63 - 1

WINDOWS = {
    "grouped convolution": (
        11,
        "x:f32[2?,4,7?,6] w=f32[6,2,3,2] b=f32[6]",
        "y = Conv<group=2, dilations=[2,1], strides=[1,2], pads=[1,0,2,1]>(x, w, b)",
    ),
    "depthwise, SAME on a dynamic length, and a folded batch norm": (
        15,
        "x:f32[1,4,9?] w=f32[4,1,4] s=f32[4] v=f32[4]:1:2",
        'c = Conv<group=4, strides=[2], auto_pad="SAME_LOWER">(x, w)'
        " y = BatchNormalization(c, s, s, s, v)",
    ),
    "convolution in three dimensions": (
        11,
        "x:f32[1,4,3,4,4] w=f32[2,2,2,2,3]",
        "y = Conv<group=2, pads=[0,1,1,0,0,1]>(x, w)",
    ),
    "transposed convolutions": (
        11,
        "x:f32[1,4,5?] w=f32[4,3,5] b=f32[6]",
        "y = ConvTranspose<group=2, strides=[3], pads=[2,1], output_padding=[1]>(x, w, b)"
        " y2 = ConvTranspose<dilations=[2], strides=[2]>(x, w)",
    ),
    "pools that overhang": (
        19,
        "x:f32[1,2,7?,6]",
        "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,0,1,1], ceil_mode=1>(x)"
        " y2, y3 = MaxPool<kernel_shape=[2,3], strides=[2,2], pads=[1,1,0,1], ceil_mode=1>(x)",
    ),
    "old resizes": (
        10,
        "x:f32[1,2,5?,4]",
        reals("s", 1, 1, 2.0, 0.6) + 'y = Resize(x, s) y2 = Resize<mode="linear">(x, s)',
    ),
    "resizes to a computed size": (
        13,
        "x:f32[1,2,3,3] like:f32[1,2,7?,5?]",
        's = Shape(like) y = Resize<mode="cubic">(x, , , s)'
        ' y2 = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , , s)',
    ),
}

SHAPES = {
    "dynamic sizes of 1 broadcast": (
        13,
        "a:f32[1?,3?] b:f32[4?,1?] c:f32[4,3]",
        "s = Add(a, b) y = Mul(s, c)",
    ),
    "slices past the ends": (
        13,
        "x:f32[5?,6?]",
        ints("a", -1, 100)
        + ints("b", -END, -9)
        + ints("k", 0, 1)
        + ints("s", -2, -1)
        + ints("c", -9, 2)
        + ints("d", END, -1)
        + "y = Slice(x, a, b, k, s) y2 = Slice(x, c, d)",
    ),
    "an empty cache": (
        13,
        "past:f32[2,0?,3] x:f32[2,4?,3]",
        "y = Concat<axis=1>(past, x) y2 = ReduceSum(past)",
    ),
    "pads that cut and reflect": (
        13,
        "x:f32[4?,5]",
        ints("p", -1, 2, 2, -1) + 'y = Pad(x, p) y2 = Pad<mode="reflect">(x, p)',
    ),
    "arithmetic on shapes": (
        15,
        "x:f32[6?,4?]",
        ints("k", 4, -3)
        + ints("m", -1, 2)
        + "s = Shape(x) d = Sub(k, s) y = Div(d, k) y2 = Mod(s, k) y3 = Reshape(x, m)"
        " y4 = Tile(x, s)",
    ),
    "attributes of old operator sets": (
        7,
        "x:f32[2?,3,4]",
        "s = Softmax(x) c = Clip<max=0.1>(s) t = Slice<starts=[1], ends=[9], axes=[2]>(c)"
        " y = Pad<pads=[0,1,0,0,0,1], value=2.0>(t) y2, y3 = TopK<k=2, axis=1>(x)",
    ),
    "positions from data": (
        16,
        "x:f32[5?,3] i:i64[2,2?]:-3:3",
        scalar("z", 0, "float")
        + "y = Gather(x, i) m = Greater(x, z) y2 = NonZero(m) u = GatherElements(x, i)"
        ' y3 = ScatterElements<reduction="add">(x, i, u)',
    ),
    "einsum": (
        12,
        "a:f32[2?,1,3,4] b:f32[1,5,4,4]",
        'y = Einsum<equation="...ij,...jj->i...">(a, b)',
    ),
}

ARITHMETIC = {
    "negative bases, and large angles": (
        15,
        "x:f32[9]:-3:3 n:i32[9]:-3:6 big:f32[9]:-9000:9000",
        "y = Pow(x, n) y2 = Sin(big) y3 = Cos(big) y4 = Asinh(big)",
    ),
    "float64": (
        15,
        "x:f64[9]:-30:30",
        "y = Exp(x) y2 = Log(y) y3 = Tanh(x) y4 = Sin(x) y5 = Softmax(x)",
    ),
    "unsigned bytes": (
        13,
        "a:u8[2?,70]:0:256 b=u8[70,3]:0:256 z=u8[3]:0:256",
        scalar("k", 200, "uint8")
        + "y = MatMulInteger(a, b, k, z) y2 = ArgMax<axis=1>(a) y3 = Cast<to=1>(a)",
    ),
}

CONTROL = {
    "a branch on data": (
        16,
        "x:f32[3?,2]",
        scalar("z", 0, "float") + "m = ReduceMax<keepdims=0>(x) c = Greater(m, z)"
        " y = If(c) <then_branch = t () => (float[] a) { a = Concat<axis=0>(x, x) },"
        " else_branch = e () => (float[] b) { b = Neg(x) }>",
    ),
    "a loop that grows and stops itself": (
        16,
        "x:f32[2]:1:2",
        scalar("n", 100)
        + scalar("go", 1, "bool")
        + scalar("most", 20, "float")
        + "y, y2 = Loop(n, go, x) <body = b (int64 i, bool c, float[] s)"
        " => (bool d, float[] t, float[] u) {"
        " t = Concat<axis=0>(s, s) u = ReduceSum<keepdims=0>(t) d = Less(u, most) }>",
    ),
    "a loop that appends to a sequence": (
        16,
        "x:f32[2,3?] r:i64[3?]:1:4",
        scalar("go", 1, "bool")
        + ints("one", 1)
        + "n = Size(r) parts = SplitToSequence<axis=1>(x) none = SequenceEmpty()"
        " all = Loop(n, go, none) <body = b (int64 i, bool c, seq(float[]) s)"
        " => (bool d, seq(float[]) t) {"
        " d = Identity(c) p = SequenceAt(parts, i) j = Reshape(i, one) k = Gather(r, j)"
        " e = Expand(p, k)"
        " t = SequenceInsert(s, e) }> y = ConcatFromSequence<axis=1>(all)",
    ),
    "an LSTM both ways, with lengths": (
        14,
        "x:f32[4?,2,3] w=f32[2,8,3] r=f32[2,8,2] b=f32[2,16] n:i32[2]:1:4 h:f32[2,2,2] p=f32[2,6]",
        'y, y2, y3 = LSTM<hidden_size=2, direction="bidirectional", clip=0.9>(x, w, r, b, n,'
        " h, h, p)",
    ),
    "a reverse GRU": (
        14,
        "x:f32[3?,1,3] w=f32[1,6,3] r=f32[1,6,2] b=f32[1,12]",
        'y, y2 = GRU<hidden_size=2, direction="reverse", linear_before_reset=1>(x, w, r, b)',
    ),
}

FUSED = {
    "BERT's fused layers": (
        17,
        "t:i32[2,3?]:0:5 m:i32[2,3?]:1:2 e=f32[5,8] g=f32[8] w=f32[8,24] b=f32[24] n:i32[2]:1:3",
        f"x, y = {MS}EmbedLayerNormalization(t, t, e, e, e, g, g, m)"
        f" a = {MS}Attention<num_heads=2>(x, w, b, n)"
        f" s = {MS}SkipLayerNormalization(a, x, g, g, g) y2 = {MS}FastGelu(s, g)",
    ),
    "multi-head attention with a cache": (
        17,
        "q:f32[2,3?,8] p:f32[2,2,2?,4] b=f32[24]",
        f"y, y2, y3 = {MS}MultiHeadAttention<num_heads=2, unidirectional=1>(q, q, q, b, , , p, p)",
    ),
    "grouped queries after a cache": (
        17,
        "q:f32[1,1?,64] k:f32[1,1?,32] p:f32[1,2,4?,16] n:i32[1]:4:5 c=f32[9,8] s=f32[9,8]",
        scalar("all", 5, "int32")
        + f"y, y2, y3 = {MS}GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1,"
        " local_window_size=3>(q, k, k, p, p, n, all, c, s)",
    ),
    "rotary embeddings": (
        17,
        "x:f32[2,3?,16] i:i64[2,3?]:0:9 c=f32[9,2] s=f32[9,2] g=f32[16]",
        f"r = {MS}RotaryEmbedding<interleaved=1, num_heads=2, rotary_embedding_dim=4>(x, i, c, s)"
        f" y = {MS}SkipSimplifiedLayerNormalization(r, x, g)",
    ),
    "weights of four bits": (
        17,
        "x:f32[3?,40] w=u8[5,3,8]:0:256 s=f32[15] z=u8[10]:0:256",
        f"y = {MS}MatMulNBits<K=40, N=5, bits=4, block_size=16>(x, w, s, z)",
    ),
    "dynamic quantisation": (
        17,
        "x:f32[3?,8] w=i8[8,5]:-60:60 s=f32[5] b=f32[5]",
        f"y = {MS}DynamicQuantizeMatMul(x, w, s, , b)",
    ),
}

GROUPS = {
    "windows": WINDOWS,
    "shapes": SHAPES,
    "arithmetic": ARITHMETIC,
    "control": CONTROL,
    "fused": FUSED,
}
