// Each collective that the compiler takes from StableHLO, for four ranks.
module attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 4 : i32} {

func.func @main(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<32xf32>) {
  %sum = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, use_global_device_ids,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>}
      : (tensor<8xf32>) -> tensor<8xf32>
  %scaled = stablehlo.multiply %sum, %x : tensor<8xf32>
  %all = "stablehlo.all_gather"(%scaled)
      {all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, use_global_device_ids,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>}
      : (tensor<8xf32>) -> tensor<32xf32>
  return %sum, %all : tensor<8xf32>, tensor<32xf32>
}

func.func @others(%x: tensor<8xf32>) -> (tensor<2xf32>, tensor<8xf32>, tensor<8xf32>, tensor<ui32>) {
  %part = "stablehlo.reduce_scatter"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {scatter_dimension = 0 : i64, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, use_global_device_ids,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>}
      : (tensor<8xf32>) -> tensor<2xf32>
  %crossed = "stablehlo.all_to_all"(%x)
      {split_dimension = 0 : i64, concat_dimension = 0 : i64, split_count = 4 : i64,
       replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>}
      : (tensor<8xf32>) -> tensor<8xf32>
  %shifted = "stablehlo.collective_permute"(%x)
      {source_target_pairs = dense<[[0, 1], [1, 2], [2, 3]]> : tensor<3x2xi64>}
      : (tensor<8xf32>) -> tensor<8xf32>
  %rank = stablehlo.replica_id : tensor<ui32>
  return %part, %crossed, %shifted, %rank : tensor<2xf32>, tensor<8xf32>, tensor<8xf32>, tensor<ui32>
}

func.func @largest(%x: tensor<2xi32>) -> tensor<2xi32> {
  %largest = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.maximum %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>}
      : (tensor<2xi32>) -> tensor<2xi32>
  return %largest : tensor<2xi32>
}

func.func @pairs(%x: tensor<8xf32>) -> tensor<8xf32> {
  %product = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.multiply %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>, use_global_device_ids,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>}
      : (tensor<8xf32>) -> tensor<8xf32>
  return %product : tensor<8xf32>
}

// Rank 0 has the same color and key here as in @pairs.
func.func @neighbours(%x: tensor<8xf32>) -> tensor<8xf32> {
  %sum = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {replica_groups = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>}
      : (tensor<8xf32>) -> tensor<8xf32>
  return %sum : tensor<8xf32>
}

}
