// As PyTorch exports them: the file declares no arguments.
func.func @scale(%cache: !torch.tensor<[?],f32>, %x: !torch.vtensor<[?],f32>) {
  %old = torch.copy.to_vtensor %cache : !torch.vtensor<[?],f32>
  %new = torch.aten.mul.Tensor %old, %x
      : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32> -> !torch.vtensor<[?],f32>
  torch.overwrite.tensor.contents %new overwrites %cache
      : !torch.vtensor<[?],f32>, !torch.tensor<[?],f32>
  return
}

func.func @pick(%mask: !torch.vtensor<[4],i1>, %x: !torch.vtensor<[?,4],f32>)
    -> !torch.vtensor<[?,4],f32> {
  %negative = torch.aten.neg %x : !torch.vtensor<[?,4],f32> -> !torch.vtensor<[?,4],f32>
  %y = torch.aten.where.self %mask, %x, %negative
      : !torch.vtensor<[4],i1>, !torch.vtensor<[?,4],f32>, !torch.vtensor<[?,4],f32>
      -> !torch.vtensor<[?,4],f32>
  return %y : !torch.vtensor<[?,4],f32>
}
