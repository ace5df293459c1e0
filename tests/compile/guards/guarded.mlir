// Many cases in one module, so that one compilation serves them all.
#same = affine_map<(i) -> (i)>
#row = affine_map<(i, j) -> (i)>
#both = affine_map<(i, j) -> (i, j)>

func.func @add(%a: tensor<?xf32> loc("a"), %b: tensor<?xf32> loc("b")) -> tensor<?xf32> {
  %sum = arith.addf %a, %b : tensor<?xf32> loc("sum")
  return %sum : tensor<?xf32>
}

func.func @multiply(%a: tensor<2x?xf32>, %b: tensor<?x2xf32>) -> tensor<2x2xf32> {
  %zero = arith.constant dense<0.0> : tensor<2x2xf32>
  %c = linalg.matmul ins(%a, %b : tensor<2x?xf32>, tensor<?x2xf32>) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %c : tensor<2x2xf32>
}

func.func @join(%a: tensor<1x?xf32>, %b: tensor<1x?xf32>) -> tensor<2x?xf32> {
  %c = tensor.concat dim(0) %a, %b : (tensor<1x?xf32>, tensor<1x?xf32>) -> tensor<2x?xf32>
  return %c : tensor<2x?xf32>
}

func.func @pairs(%a: tensor<?xf32>) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %half = arith.divsi %n, %c2 : index
  %b = tensor.expand_shape %a [[0, 1]] output_shape [%half, 2] : tensor<?xf32> into tensor<?x2xf32>
  return %b : tensor<?x2xf32>
}

func.func @four(%a: tensor<?xf32>) -> tensor<4xf32> {
  %b = tensor.cast %a : tensor<?xf32> to tensor<4xf32>
  return %b : tensor<4xf32>
}

func.func @sliced_positions(%a: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %table = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %end = arith.minsi %n, %c4 : index
  %part = tensor.extract_slice %table[0] [%end] [1] : tensor<4xf32> to tensor<?xf32>
  %sum = arith.addf %a, %part : tensor<?xf32>
  return %sum : tensor<?xf32>
}

func.func @counted_positions(%a: tensor<?xf32>) -> tensor<?xf32> {
  %table = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %b = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel"]} outs(%a : tensor<?xf32>) {
  ^bb0(%x: f32):
    %i = linalg.index 0 : index
    %y = tensor.extract %table[%i] : tensor<4xf32>
    linalg.yield %y : f32
  } -> tensor<?xf32>
  return %b : tensor<?xf32>
}

func.func @window(%a: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %filter = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %m = arith.subi %n, %c2 : index
  %empty = tensor.empty(%m) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %b = linalg.conv_1d ins(%a, %filter : tensor<?xf32>, tensor<3xf32>) outs(%zeros : tensor<?xf32>) -> tensor<?xf32>
  return %b : tensor<?xf32>
}

// The sizes need to agree only if the branch is taken.
func.func @maybe_add(%adds: i1, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c = scf.if %adds -> tensor<?xf32> {
    %sum = arith.addf %a, %b : tensor<?xf32>
    scf.yield %sum : tensor<?xf32>
  } else {
    scf.yield %a : tensor<?xf32>
  }
  return %c : tensor<?xf32>
}

func.func @embed(%table: tensor<5x2xf32> loc("table"), %ids: tensor<?xi64> loc("ids")) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %ids, %c0 : tensor<?xi64>
  %empty = tensor.empty(%n) : tensor<?x2xf32>
  %rows = linalg.generic {indexing_maps = [#row, #both], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<?xi64>) outs(%empty : tensor<?x2xf32>) {
  ^bb0(%id: i64, %out: f32):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %x = tensor.extract %table[%i, %j] : tensor<5x2xf32>
    linalg.yield %x : f32
  } -> tensor<?x2xf32> loc("lookup")
  return %rows : tensor<?x2xf32>
}

// So many indices take a search of two steps. A negative one is skipped.
func.func @pick(%table: tensor<5xf32>, %ids: tensor<200x100xi32>) -> tensor<200x100xf32> {
  %none = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<200x100xf32>
  %picked = linalg.generic {indexing_maps = [#both, #both], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<200x100xi32>) outs(%empty : tensor<200x100xf32>) {
  ^bb0(%id: i32, %out: f32):
    %reads = arith.cmpi sge, %id, %none : i32
    %y = scf.if %reads -> f32 {
      %i = arith.index_cast %id : i32 to index
      %x = tensor.extract %table[%i] : tensor<5xf32>
      scf.yield %x : f32
    } else {
      scf.yield %zero : f32
    }
    linalg.yield %y : f32
  } -> tensor<200x100xf32>
  return %picked : tensor<200x100xf32>
}

func.func @divide(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
  %c = arith.divsi %a, %b : tensor<?xi32> loc("quotient")
  return %c : tensor<?xi32>
}

util.global private mutable @cache = dense<0.0> : tensor<2x4xf32>
util.global private mutable @calls = dense<0> : tensor<1xi32>

func.func private @count() {
  %one = arith.constant dense<1> : tensor<1xi32>
  %old = util.global.load @calls : tensor<1xi32>
  %new = arith.addi %old, %one : tensor<1xi32>
  util.global.store %new, @calls : tensor<1xi32>
  return
}

func.func @put(%at: tensor<2x2xi64>, %values: tensor<2xf32>) {
  call @count() : () -> ()
  %old = util.global.load @cache : tensor<2x4xf32>
  %new = iree_linalg_ext.scatter dimension_map = [0, 1] unique_indices(true)
      ins(%values, %at : tensor<2xf32>, tensor<2x2xi64>) outs(%old : tensor<2x4xf32>) {
  ^bb0(%update: f32, %before: f32):
    iree_linalg_ext.yield %update : f32
  } -> tensor<2x4xf32> loc("append")
  util.global.store %new, @cache : tensor<2x4xf32>
  return
}

func.func @put_at(%position: i64 loc("position"), %values: tensor<1x2xf32> loc("values")) {
  call @count() : () -> ()
  %at = arith.index_cast %position : i64 to index
  %old = util.global.load @cache : tensor<2x4xf32>
  %new = tensor.insert_slice %values into %old[0, %at] [1, 2] [1, 1] : tensor<1x2xf32> into tensor<2x4xf32>
  util.global.store %new, @cache : tensor<2x4xf32>
  return
}

func.func @state() -> (tensor<2x4xf32>, tensor<1xi32>) {
  %cache = util.global.load @cache : tensor<2x4xf32>
  %calls = util.global.load @calls : tensor<1xi32>
  return %cache, %calls : tensor<2x4xf32>, tensor<1xi32>
}
