// For the default target, which has only 32-bit types. test_narrow_types.py says which of these the
// compiler gets wrong.

!f32 = tensor<7x7xf32>
!f16 = tensor<7x7xf16>
!small = tensor<5x5xf32>
!i8 = tensor<20xi8>

func.func @half_sum(%x: tensor<4xf16>) -> tensor<4xf16> {
  %y = arith.addf %x, %x : tensor<4xf16>
  return %y : tensor<4xf16>
}

func.func @half_operand(%x: !f16) -> !f32 {
  %y = arith.extf %x : !f16 to !f32
  return %y : !f32
}

// From here to @half_table, no kernel has f16 in its name.
func.func @half_slice(%x: tensor<8x64xf16>) -> tensor<8x32xf16> {
  %y = tensor.extract_slice %x[0, 0] [8, 32] [1, 1] : tensor<8x64xf16> to tensor<8x32xf16>
  return %y : tensor<8x32xf16>
}

func.func @half_result(%x: !f32) -> !f16 {
  %zero = arith.constant dense<0.0> : !f32
  %product = linalg.matmul ins(%x, %x : !f32, !f32) outs(%zero : !f32) -> !f32
  %y = arith.truncf %product : !f32 to !f16
  return %y : !f16
}

func.func @half_among_results(%x: !small, %unused: !f16) -> (tensor<5x5xf16>, !small) {
  %zero = arith.constant dense<0.0> : !small
  %product = linalg.matmul ins(%x, %x : !small, !small) outs(%zero : !small) -> !small
  %y = arith.truncf %product : !small to tensor<5x5xf16>
  %square = arith.mulf %x, %x : !small
  return %y, %square : tensor<5x5xf16>, !small
}

// These two have no f16 in their declarations either.
func.func @half_weight(%x: !small) -> !small {
  %zero = arith.constant dense<0.0> : !small
  %product = linalg.matmul ins(%x, %x : !small, !small) outs(%zero : !small) -> !small
  %identity = arith.constant dense<[[1.0, 0.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0, 0.0],
                                    [0.0, 0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0, 0.0],
                                    [0.0, 0.0, 0.0, 0.0, 1.0]]> : tensor<5x5xf16>
  %kept = util.optimization_barrier %identity : tensor<5x5xf16>
  %wide = arith.extf %kept : tensor<5x5xf16> to !small
  %y = arith.addf %product, %wide : !small
  return %y : !small
}

func.func @half_intermediate(%x: !f32) -> !f32 {
  %zero = arith.constant dense<0.0> : !f32
  %product = linalg.matmul ins(%x, %x : !f32, !f32) outs(%zero : !f32) -> !f32
  %half = arith.truncf %product : !f32 to !f16
  %kept = util.optimization_barrier %half : !f16
  %again = linalg.matmul ins(%x, %x : !f32, !f32) outs(%x : !f32) -> !f32
  %wide = arith.extf %kept : !f16 to !f32
  %y = arith.addf %again, %wide : !f32
  return %y : !f32
}

func.func @half_table(%table: tensor<20xf16>, %rows: tensor<4xi32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %y = linalg.map ins(%rows : tensor<4xi32>) outs(%empty : tensor<4xf32>) (%row: i32, %out: f32) {
    %index = arith.index_cast %row : i32 to index
    %half = tensor.extract %table[%index] : tensor<20xf16>
    %wide = arith.extf %half : f16 to f32
    linalg.yield %wide : f32
  }
  return %y : tensor<4xf32>
}

// These three are long enough to be read in vectors.
func.func @byte_vectors(%x: tensor<1024xi8>) -> tensor<1024xi8> {
  %y = arith.muli %x, %x : tensor<1024xi8>
  return %y : tensor<1024xi8>
}

func.func @brain_vectors(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %brain = arith.truncf %x : tensor<1024xf32> to tensor<1024xbf16>
  %kept = util.optimization_barrier %brain : tensor<1024xbf16>
  %y = arith.extf %kept : tensor<1024xbf16> to tensor<1024xf32>
  return %y : tensor<1024xf32>
}

func.func @truth_vectors(%x: tensor<1024xf32>) -> tensor<1024xi1> {
  %zero = arith.constant dense<0.0> : tensor<1024xf32>
  %y = arith.cmpf olt, %x, %zero : tensor<1024xf32>
  return %y : tensor<1024xi1>
}

// The sum can overflow before it is compared.
func.func @byte_overflow(%a: !i8, %b: !i8) -> !i8 {
  %sum = arith.addi %a, %b : !i8
  %y = arith.maxsi %sum, %b : !i8
  return %y : !i8
}

func.func @short_shift(%x: tensor<20xi16>) -> tensor<20xi16> {
  %two = arith.constant dense<2> : tensor<20xi16>
  %y = arith.shrui %x, %two : tensor<20xi16>
  return %y : tensor<20xi16>
}

// The compiler gets the rest right.

func.func @byte_arithmetic(%a: !i8, %b: !i8) -> tensor<20xi32> {
  %larger = arith.maxsi %a, %b : !i8
  %seven = arith.constant dense<7> : !i8
  %rest = arith.remsi %larger, %seven : !i8
  %product = arith.muli %rest, %a : !i8
  %wide = arith.extsi %product : !i8 to tensor<20xi32>
  %square = arith.muli %wide, %wide : tensor<20xi32>
  %y = arith.maxsi %square, %wide : tensor<20xi32>
  return %y : tensor<20xi32>
}

func.func @brain_elements(%x: tensor<20xf32>) -> tensor<20xf32> {
  %brain = arith.truncf %x : tensor<20xf32> to tensor<20xbf16>
  %kept = util.optimization_barrier %brain : tensor<20xbf16>
  %y = arith.extf %kept : tensor<20xbf16> to tensor<20xf32>
  return %y : tensor<20xf32>
}

func.func @long_product(%x: tensor<20xi64>) -> tensor<20xi64> {
  %y = arith.muli %x, %x : tensor<20xi64>
  return %y : tensor<20xi64>
}

// No kernel touches the f16, and the function's name is no evidence.
func.func @passes_f16_along(%half: !f16, %x: !f32) -> (!f16, !f32) {
  %y = arith.addf %x, %x : !f32
  return %half, %y : !f16, !f32
}

func.func @byte_reduction(%x: tensor<2x64xi8>) -> tensor<2xi8> {
  %least = arith.constant dense<-128> : tensor<2xi8>
  %y = linalg.reduce { arith.maxsi } ins(%x : tensor<2x64xi8>) outs(%least : tensor<2xi8>) dimensions = [1]
  return %y : tensor<2xi8>
}
