// The test kernels for a device that names a target. docs/conformance.md says what each one does.
!words = memref<268435456xi32>
#buffer = #hal.pipeline.binding<storage_buffer>
#add = #hal.pipeline.layout<constants = 0, bindings = [#buffer, #buffer, #buffer]>
#affine = #hal.pipeline.layout<constants = 2, bindings = [#buffer]>
#count = #hal.pipeline.layout<constants = 0, bindings = [#buffer]>
#echo = #hal.pipeline.layout<constants = 8, bindings = [#buffer]>
#locate = #hal.pipeline.layout<constants = 0, bindings = [#buffer]>
#nothing = #hal.pipeline.layout<constants = 0, bindings = []>
#sum = #hal.pipeline.layout<constants = 2, bindings = [#buffer, #buffer]>

// The compiler drops an executable that nothing dispatches.
func.func @main(%data: tensor<1xi32>, %factor: i32) -> tensor<1xi32> {
  %n = arith.index_cast %factor : i32 to index
  %result = flow.dispatch @kernels::@affine[%n, %n, %n](%factor, %factor, %data) : (i32, i32, tensor<1xi32>) -> %data
  return %result : tensor<1xi32>
}

hal.executable.source public @kernels {
  hal.executable.export public @add ordinal(0) layout(#add) count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  hal.executable.export public @affine ordinal(1) layout(#affine) count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  hal.executable.export public @count ordinal(2) layout(#count) count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  hal.executable.export public @echo ordinal(3) layout(#echo) count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  hal.executable.export public @locate ordinal(4) layout(#locate) count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  hal.executable.export public @nothing ordinal(5) layout(#nothing) count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  hal.executable.export public @sum ordinal(6) layout(#sum) count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  builtin.module {
    func.func @add() {
      %a = hal.interface.binding.subspan layout(#add) binding(0) alignment(4) : !words
      %b = hal.interface.binding.subspan layout(#add) binding(1) alignment(4) : !words
      %out = hal.interface.binding.subspan layout(#add) binding(2) alignment(4) : !words
      %x = hal.interface.workgroup.id[0] : index
      %left = memref.load %a[%x] : !words
      %right = memref.load %b[%x] : !words
      %total = arith.addi %left, %right : i32
      memref.store %total, %out[%x] : !words
      return
    }
    func.func @affine() {
      %data = hal.interface.binding.subspan layout(#affine) binding(0) alignment(4) : !words
      %factor = hal.interface.constant.load layout(#affine) ordinal(0) : i32
      %addend = hal.interface.constant.load layout(#affine) ordinal(1) : i32
      %x = hal.interface.workgroup.id[0] : index
      %old = memref.load %data[%x] : !words
      %product = arith.muli %old, %factor : i32
      %new = arith.addi %product, %addend : i32
      memref.store %new, %data[%x] : !words
      return
    }
    func.func @count() {
      %out = hal.interface.binding.subspan layout(#count) binding(0) alignment(4) : !words
      %first = arith.constant 0 : index
      %one = arith.constant 1 : i32
      %old = memref.atomic_rmw addi %one, %out[%first] : (i32, !words) -> i32
      return
    }
    func.func @echo() {
      %out = hal.interface.binding.subspan layout(#echo) binding(0) alignment(4) : !words
      %word0 = hal.interface.constant.load layout(#echo) ordinal(0) : i32
      affine.store %word0, %out[0] : !words
      %word1 = hal.interface.constant.load layout(#echo) ordinal(1) : i32
      affine.store %word1, %out[1] : !words
      %word2 = hal.interface.constant.load layout(#echo) ordinal(2) : i32
      affine.store %word2, %out[2] : !words
      %word3 = hal.interface.constant.load layout(#echo) ordinal(3) : i32
      affine.store %word3, %out[3] : !words
      %word4 = hal.interface.constant.load layout(#echo) ordinal(4) : i32
      affine.store %word4, %out[4] : !words
      %word5 = hal.interface.constant.load layout(#echo) ordinal(5) : i32
      affine.store %word5, %out[5] : !words
      %word6 = hal.interface.constant.load layout(#echo) ordinal(6) : i32
      affine.store %word6, %out[6] : !words
      %word7 = hal.interface.constant.load layout(#echo) ordinal(7) : i32
      affine.store %word7, %out[7] : !words
      return
    }
    func.func @locate() {
      %out = hal.interface.binding.subspan layout(#locate) binding(0) alignment(4) : !words
      %x = hal.interface.workgroup.id[0] : index
      %y = hal.interface.workgroup.id[1] : index
      %z = hal.interface.workgroup.id[2] : index
      %width = hal.interface.workgroup.count[0] : index
      %height = hal.interface.workgroup.count[1] : index
      %place = affine.apply affine_map<(x, y, z)[w, h] -> (x + w * (y + h * z))>(%x, %y, %z)[%width, %height]
      %wide = affine.apply affine_map<(x, y, z) -> (1 + x + 100 * y + 10000 * z)>(%x, %y, %z)
      %mark = arith.index_cast %wide : index to i32
      %old = memref.load %out[%place] : !words
      %new = arith.addi %old, %mark : i32
      memref.store %new, %out[%place] : !words
      return
    }
    func.func @nothing() {
      return
    }
    func.func @sum() {
      %source = hal.interface.binding.subspan layout(#sum) binding(0) alignment(4) : !words
      %out = hal.interface.binding.subspan layout(#sum) binding(1) alignment(4) : !words
      %count = hal.interface.constant.load layout(#sum) ordinal(0) : i32
      %start = hal.interface.constant.load layout(#sum) ordinal(1) : i32
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %end = arith.index_castui %count : i32 to index
      %total = scf.for %i = %zero to %end step %one iter_args(%so_far = %start) -> i32 {
        %word = memref.load %source[%i] : !words
        %next = arith.addi %so_far, %word : i32
        scf.yield %next : i32
      }
      memref.store %total, %out[%zero] : !words
      return
    }
  }
}
