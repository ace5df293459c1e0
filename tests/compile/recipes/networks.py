"""Small networks as MLIR, each with seeded weights and inputs, and its result from NumPy."""

from dataclasses import dataclass

import numpy as np

generator = np.random.default_rng(18)
ELEMENTS = {"float32": "f32", "float16": "f16", "int8": "i8", "uint8": "i8", "int32": "i32"}


@dataclass
class Network:
    text: str  # a function, less "func.func @NAME"
    inputs: list
    expected: np.ndarray


def normal(*shape):
    return generator.standard_normal(shape).astype(np.float32)


def kind(*shape, element="f32"):
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def constant(name, array):
    of = kind(*array.shape, element=ELEMENTS[array.dtype.name])
    return f'%{name} = arith.constant dense<"0x{array.tobytes().hex()}"> : {of}\n'


def filled(name, of, sizes="", value="0.0", element="f32"):
    return f"""%{name}.value = arith.constant {value} : {element}
      %{name}.empty = tensor.empty({sizes}) : {of}
      %{name} = linalg.fill ins(%{name}.value : {element}) outs(%{name}.empty : {of}) -> {of}\n"""


def apply(name, operation, inputs, output, attributes=""):
    """Inputs and the output are pairs of a name and a type."""
    names, types = ", ".join(f"%{n}" for n, _ in inputs), ", ".join(t for _, t in inputs)
    return f"""%{name} = linalg.{operation} {attributes} ins({names} : {types})
      outs(%{output[0]} : {output[1]}) -> {output[1]} loc("{name}")\n"""


def module(networks):
    return "\n".join(f"func.func @{name}{each.text}" for name, each in networks.items())


def windows(x, size, stride, dilation=1):
    span = (size - 1) * dilation + 1
    views = np.lib.stride_tricks.sliding_window_view(x, (span, span), (2, 3))
    return views[:, :, ::stride, ::stride, ::dilation, ::dilation]


def steps(stride, dilation=1, axes=2):
    of = f"vector<{axes}xi64>"
    return f"{{strides = dense<{stride}> : {of}, dilations = dense<{dilation}> : {of}}}"


def convolutional(batch):
    """A strided stem with a bias, padding, then depthwise, dilated, pooling and 1x1 layers."""
    x, bias = normal(2, 3, 21, 23), normal(16)
    stem, deep, wide, point = (
        normal(16, 3, 3, 3),
        normal(16, 3, 3),
        normal(16, 16, 3, 3),
        normal(40, 16, 1, 1),
    )
    y = np.einsum("nchwij,fcij->nfhw", windows(x, 3, 2), stem) + bias[:, None, None]
    y = np.pad(np.maximum(y, 0), [(0, 0), (0, 0), (1, 2), (0, 1)])
    y = np.einsum("nchwij,cij->nchw", windows(y, 3, 1), deep)
    y = np.einsum("nchwij,fcij->nfhw", windows(y, 3, 1, 2), wide)
    y = np.einsum("nchw,fc->nfhw", windows(y, 2, 2).max((4, 5)), point[:, :, 0, 0])
    source, a, b, c, d, e, f = (
        kind(batch, *shape)
        for shape in [
            x.shape[1:],
            (16, 10, 11),
            (16, 13, 12),
            (16, 11, 10),
            (16, 7, 6),
            (16, 3, 3),
            (40, 3, 3),
        ]
    )
    n = "%n" if batch == "?" else ""
    same = "affine_map<(n, c, h, w) -> (n, c, h, w)>"
    text = f"""(%x: {source}) -> {f} {{
      {
        "".join(
            map(
                constant, ["bias", "stem", "deep", "wide", "point"], [bias, stem, deep, wide, point]
            )
        )
    }
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %n = tensor.dim %x, %c0 : {source}
      %a.empty = tensor.empty({n}) : {a}
      %a = linalg.broadcast ins(%bias : {kind(16)}) outs(%a.empty : {a}) dimensions = [0, 2, 3]
      {
        apply(
            "y1",
            "conv_2d_nchw_fchw",
            [("x", source), ("stem", kind(*stem.shape))],
            ("a", a),
            steps(2),
        )
    }
      %y2 = linalg.generic {{indexing_maps = [{same}, {same}],
          iterator_types = ["parallel", "parallel", "parallel", "parallel"]}}
          ins(%y1 : {a}) outs(%a.empty : {a}) {{
        ^bb0(%in: f32, %out: f32):
          %most = arith.maximumf %in, %zero : f32
          linalg.yield %most : f32
      }} -> {a}
      %y3 = tensor.pad %y2 low[0, 0, 1, 0] high[0, 0, 2, 1] {{
        ^bb0(%i: index, %j: index, %k: index, %l: index):
          tensor.yield %zero : f32
      }} : {a} to {b}
      {filled("c", c, n)}{filled("d", d, n)}{filled("e", e, n, "0xFF800000")}{filled("f", f, n)}
      {
        apply(
            "y4",
            "depthwise_conv_2d_nchw_chw",
            [("y3", b), ("deep", kind(*deep.shape))],
            ("c", c),
            steps(1),
        )
    }
      {
        apply(
            "y5",
            "conv_2d_nchw_fchw",
            [("y4", c), ("wide", kind(*wide.shape))],
            ("d", d),
            steps(1, 2),
        )
    }
      %window = tensor.empty() : {kind(2, 2)}
      {apply("y6", "pooling_nchw_max", [("y5", d), ("window", kind(2, 2))], ("e", e), steps(2))}
      {
        apply(
            "y7",
            "conv_2d_nchw_fchw",
            [("y6", e), ("point", kind(*point.shape))],
            ("f", f),
            steps(1),
        )
    }
      return %y7 : {f} }}"""
    return Network(text, [x], y)


def sound():
    x, filters = normal(1, 2, 50), normal(33, 2, 5)
    y = np.einsum(
        "ncwi,fci->nfw", np.lib.stride_tricks.sliding_window_view(x, 5, 2)[:, :, ::3], filters
    )
    source, result = kind(*x.shape), kind(*y.shape)
    text = f"""(%x: {source}) -> {result} {{ {constant("w", filters)}{filled("z", result)}
      {
        apply(
            "y",
            "conv_1d_ncw_fcw",
            [("x", source), ("w", kind(*filters.shape))],
            ("z", result),
            steps(3, axes=1),
        )
    }
      return %y : {result} }}"""
    return Network(text, [x], y)


def language(words=301, width=24):
    """One table both embeds the tokens and, transposed and broadcast, scores the next ones."""
    table = normal(words, width)
    tokens = np.int32([[0, words - 1, 7, words // 2, words - 2], [1, 128, 127, 256, 255]])
    ids, rows, scores = kind("?", "?", element="i32"), kind("?", "?", width), kind("?", "?", words)
    stored, turned, batch = kind(words, width), kind(width, words), kind("?", width, words)
    text = f"""(%ids: {ids}) -> {scores} {{ {constant("table", table)}
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = tensor.dim %ids, %c0 : {ids}
      %l = tensor.dim %ids, %c1 : {ids}
      %rows.empty = tensor.empty(%n, %l) : {rows}
      %rows = linalg.generic {{
          indexing_maps = [affine_map<(n, l, k) -> (n, l)>, affine_map<(n, l, k) -> (n, l, k)>],
          iterator_types = ["parallel", "parallel", "parallel"]}}
          ins(%ids : {ids}) outs(%rows.empty : {rows}) {{
        ^bb0(%id: i32, %out: f32):
          %row = arith.index_cast %id : i32 to index
          %column = linalg.index 2 : index
          %value = tensor.extract %table[%row, %column] : {stored}
          linalg.yield %value : f32
      }} -> {rows}
      %turned.empty = tensor.empty() : {turned}
      %turned = linalg.transpose ins(%table : {stored}) outs(%turned.empty : {turned})
          permutation = [1, 0]
      %batch.empty = tensor.empty(%n) : {batch}
      %batch = linalg.broadcast ins(%turned : {turned})
          outs(%batch.empty : {batch}) dimensions = [0]
      {filled("z", scores, "%n, %l")}
      {apply("y", "batch_matmul", [("rows", rows), ("batch", batch)], ("z", scores))}
      return %y : {scores} }}"""
    return Network(text, [tokens], table[tokens] @ table.T)


def dense(rows=9, depth=48, columns=70):
    """An exponential, a multiply that adds to an input, and a negation."""
    x, start, weight = normal(rows, depth), normal(rows, columns), normal(depth, columns)
    source, result = kind(rows, depth), kind(rows, columns)
    text = f"""(%x: {source}, %start: {result}) -> {result} {{ {constant("w", weight)}
      %empty = tensor.empty() : {source}
      %grown = linalg.map {{ math.exp }} ins(%x : {source}) outs(%empty : {source}) loc("grow")
      {
        apply(
            "project", "matmul", [("grown", source), ("w", kind(depth, columns))], ("start", result)
        )
    }
      %y = linalg.map {{ arith.negf }} ins(%project : {result})
          outs(%start : {result}) loc("negate")
      return %y : {result} }}"""
    return Network(text, [x, start], -(np.exp(x) @ weight + start))


def bytes_multiplied(dtype):
    """Nothing in the signature says whether the bytes have a sign."""
    x, y = (generator.integers(0, 256, (32, 32)).astype(dtype) for _ in range(2))
    source, result = kind(32, 32, element="i8"), kind(32, 32, element="i32")
    cast = "{cast = #linalg.type_fn<cast_unsigned>}" if dtype == np.uint8 else ""
    text = f"""(%x: {source}, %y: {source}) -> {result} {{ {filled("z", result, "", "0", "i32")}
      {apply("r", "matmul", [("x", source), ("y", source)], ("z", result), cast)}
      return %r : {result} }}"""
    return Network(
        text, [x.view(np.int8), y.view(np.int8)], x.astype(np.int32) @ y.astype(np.int32)
    )


def masked():
    mask, x = generator.random((9, 9)) < 0.5, normal(9, 9)
    of, truths = kind(9, 9), kind(9, 9, element="i1")
    text = f"""(%x: {of}) -> {of} {{
      %mask = arith.constant dense<{str(mask.tolist()).lower()}> : {truths}
      %zeros = arith.constant dense<0.0> : {of}
      %y = arith.select %mask, %x, %zeros : {truths}, {of}
      return %y : {of} }}"""
    return Network(text, [x], np.where(mask, x, 0))


def returned_constant():
    weight = normal(10, 10)
    of = kind(10, 10)
    return Network(f"() -> {of} {{ {constant('w', weight)} return %w : {of} }}", [], weight)


def many_workgroups():
    """Its last axes are short, so each workgroup has little to do."""
    x = normal(112, 112, 7, 7, 3)
    of = kind(*x.shape)
    text = f"""(%x: {of}) -> {of} {{ %empty = tensor.empty() : {of}
      %y = linalg.transpose ins(%x : {of}) outs(%empty : {of}) permutation = [1, 0, 3, 2, 4]
      return %y : {of} }}"""
    return Network(text, [x], x.transpose(1, 0, 3, 2, 4))


def pool_gradient():
    x, gradient = normal(2, 8, 8, 3), normal(2, 4, 4, 3)
    cells = x.reshape(2, 4, 2, 4, 2, 3)
    y = (cells == cells.max((2, 4), keepdims=True)) * gradient[:, :, None, :, None]
    of, small, number = kind(*x.shape), kind(*gradient.shape), kind()
    text = f"""(%x: {of}, %gradient: {small}) -> {of} {{
      %zero = stablehlo.constant dense<0.0> : {number}
      %y = "stablehlo.select_and_scatter"(%x, %gradient, %zero) ({{
        ^bb0(%a: {number}, %b: {number}):
          %c = stablehlo.compare GE, %a, %b : ({number}, {number}) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
      }}, {{
        ^bb0(%a: {number}, %b: {number}):
          %c = stablehlo.add %a, %b : {number}
          stablehlo.return %c : {number}
      }}) {{window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}}
        : ({of}, {small}, {number}) -> {of}
      return %y : {of} }}"""
    return Network(text, [x, gradient], y.reshape(x.shape))


def sorted_input():
    x = normal(64)
    of, number = kind(64), kind()
    text = f"""(%x: {of}) -> {of} {{
      %y = "stablehlo.sort"(%x) ({{
        ^bb0(%a: {number}, %b: {number}):
          %c = stablehlo.compare LT, %a, %b : ({number}, {number}) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
      }}) {{dimension = 0 : i64}} : ({of}) -> {of}
      return %y : {of} }}"""
    return Network(text, [x], np.sort(x))


def column_sum():
    x = normal(3, 40, 2)
    whole, column, rows, sums = (kind(*each) for each in (("?", "?", 2), ("?", "?", 1), "??", "?"))
    text = f"""(%x: {whole}) -> {sums} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = tensor.dim %x, %c0 : {whole}
      %n = tensor.dim %x, %c1 : {whole}
      %column = tensor.extract_slice %x[0, 0, 1] [%m, %n, 1] [1, 1, 1] : {whole} to {column}
      %rows = tensor.collapse_shape %column [[0], [1, 2]] : {column} into {rows}
      {filled("zeros", sums, "%m")}
      %y = linalg.generic {{iterator_types = ["parallel", "reduction"],
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>]}}
          ins(%rows : {rows}) outs(%zeros : {sums}) {{
        ^bb0(%a: f32, %b: f32):
          %sum = arith.addf %a, %b : f32
          linalg.yield %sum : f32
      }} -> {sums}
      return %y : {sums} }}"""
    return Network(text, [x], x[..., 1].sum(axis=1))
