// A vmvx executable that is written by hand.
!bindings = !vm.list<!vm.buffer>

vm.module @kernels {
  vm.global.ref private mutable @kept : !vm.buffer
  vm.global.i32 private mutable @scale : i32

  vm.export @__set_constants
  vm.func @__set_constants(%constants : !vm.buffer) {
    %none = vm.const.i64.zero
    %length = vm.buffer.length %constants : !vm.buffer -> i64
    %given = vm.cmp.ne.i64 %length, %none : i64
    vm.cond_br %given, ^store, ^end
  ^store:
    %scale = vm.buffer.load.i32 %constants[%none] : !vm.buffer -> i32
    vm.global.store.i32 %scale, @scale : i32
    vm.br ^end
  ^end:
    vm.return
  }

  // Each workgroup writes its number times the scale, by way of its local memory.
  vm.export @number
  vm.func @number(%local : !vm.buffer, %constants : !vm.buffer, %bindings : !bindings,
                  %x : i32, %y : i32, %z : i32, %size_x : i32, %size_y : i32, %size_z : i32,
                  %count_x : i32, %count_y : i32, %count_z : i32)
      attributes {iree.reflection = {binding_count = "1", local_memory = "8"}} {
    %first = vm.const.i32.zero
    %second = vm.const.i64 1
    %row = vm.fma.i32 %z, %count_y, %y : i32
    %number = vm.fma.i32 %row, %count_x, %x : i32
    %scale = vm.global.load.i32 @scale : i32
    %scaled = vm.mul.i32 %number, %scale : i32
    vm.buffer.store.i32 %scaled, %local[%second] : i32 -> !vm.buffer
    %value = vm.buffer.load.i32 %local[%second] : !vm.buffer -> i32
    %index = vm.ext.i32.i64.u %number : i32 -> i64
    %out = vm.list.get.ref %bindings, %first : (!bindings, i32) -> !vm.buffer
    vm.buffer.store.i32 %value, %out[%index] : i32 -> !vm.buffer
    vm.return
  }

  vm.export @keep
  vm.func @keep(%local : !vm.buffer, %constants : !vm.buffer, %bindings : !bindings,
                %x : i32, %y : i32, %z : i32, %size_x : i32, %size_y : i32, %size_z : i32,
                %count_x : i32, %count_y : i32, %count_z : i32)
      attributes {iree.reflection = {binding_count = "1"}} {
    %first = vm.const.i32.zero
    %earlier = vm.global.load.ref @kept : !vm.buffer
    %seen = vm.cmp.nz.ref %earlier : !vm.buffer
    vm.cond_br %seen, ^end, ^store
  ^store:
    %out = vm.list.get.ref %bindings, %first : (!bindings, i32) -> !vm.buffer
    vm.global.store.ref %out, @kept : !vm.buffer
    vm.br ^end
  ^end:
    vm.return
  }
}
