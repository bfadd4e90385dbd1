// RUN: kernelc-opt %s -tile-specialize | FileCheck %s --check-prefixes=CHECK,UNALIGNED
// RUN: kernelc-opt %s -tile-specialize=unaligned=false | FileCheck %s

!in = !simt.buffer<input, ?x? of 4>

// Only the slice with wide rows need be aligned.
// CHECK:          simt.kernel @wide$dense {{.*}}form_of = @wide{{.*}}#tile.form<dense>
// CHECK-NEXT:       simt.slice "rows" {{.*}}dense aligned
// CHECK-NOT:        aligned
// UNALIGNED:      simt.kernel @wide$unaligned {{.*}}form_of = @wide{{.*}}#tile.form<unaligned>
// UNALIGNED-NEXT:   simt.slice "rows" {{.*}}+ 0 dense align 4
// UNALIGNED-NOT:    {{dense|aligned}}
// CHECK:          simt.kernel @wide {{.*}}block = array<i32: {{64|128|256}}, 1, 1>
// CHECK-NOT:        aligned
simt.kernel @wide attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %rows = simt.slice "rows" number 0 at 0 + 0 align 4 : !in
  %columns = simt.slice "columns" number 1 at 1 + 0 align 4 : !in
  %i = arith.constant 0 : i64
  %pad = arith.constant 0.0 : f32
  %0 = tile.load %rows[%i, %i] pad %pad : !in, f32 -> !tile.tile<16x64 of f32>
  %1 = tile.load %columns[%i, %i] pad %pad : !in, f32 -> !tile.tile<16x1 of f32>
  simt.return
}

// CHECK-NOT: $dense
// CHECK:     simt.kernel @asked {{.*}}block = array<i32: 512, 1, 1>
simt.kernel @asked attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile, tile.warps = 16} {
  simt.return
}
