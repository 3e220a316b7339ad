// Small programs with their arguments and results, worked out from the specification.
// Each starts with its name. A line of dashes parts them.
// -----
// name: constants in every spelling
// gives: f32[2] {1, -inf}
// gives: pred[10] {true, false, true, false, false, false, false, false, false, true}
// gives: s4[2] {-1, 7}
// gives: s8[2] {-1, 3}
// gives: c64[] (1.5, -2)
// gives: s16[2,1] {{1}, {258}}
// gives: bf16[3] {2, 2, 2}
// gives: u8[0] {}
!pair = tensor<2xf32>
#bytes = dense<[255, 0x3]> : tensor<2xi8>
module @"a name" {
  func.func @main() -> (!pair, tensor<10xi1>, tensor<2xi4>, tensor<2xi8>, tensor<complex<f32>>, tensor<2x1xi16>, tensor<3xbf16>, tensor<0xui8>) {
    %0 = stablehlo.constant dense<[1.0, 0xFF800000]> : !pair
    %1 = stablehlo.constant dense<"0x0502"> : tensor<10xi1>
    %2 = stablehlo.constant dense<"0x0F07"> : tensor<2xi4>
    %3 = "stablehlo.constant"() {value = #bytes} : () -> tensor<2xi8>
    %4 = stablehlo.constant dense<(1.5, -2.0)> : tensor<complex<f32>>
    %5 = stablehlo.constant dense_resource<weights> : tensor<2x1xi16>
    %6 = stablehlo.constant dense<"0x0040"> : tensor<3xbf16>
    %7 = stablehlo.constant dense<> : tensor<0xui8>
    return %0, %1, %2, %3, %4, %5, %6, %7 : !pair, tensor<10xi1>, tensor<2xi4>, tensor<2xi8>, tensor<complex<f32>>, tensor<2x1xi16>, tensor<3xbf16>, tensor<0xui8>
  }
}
{-#
  dialect_resources: { builtin: { weights: "0x0200000001000201" } }
#-}
// -----
// name: moving elements
// takes: s32[1,3] {{1, 2, 3}}
// gives: s32[3,2] {{9, 9}, {3, 9}, {1, 9}}
// gives: s32[2,1,3] {{{1, 2, 3}}, {{1, 2, 3}}}
// gives: s32[1,2] {{3, 1}}
func.func @main(%x: tensor<1x3xi32>) -> (tensor<3x2xi32>, tensor<2x1x3xi32>, tensor<1x2xi32>) {
  %0 = stablehlo.broadcast_in_dim %x, dims = [1, 0] : (tensor<1x3xi32>) -> tensor<3x2xi32>
  %1 = stablehlo.reverse %0, dims = [0] : tensor<3x2xi32>
  %2 = stablehlo.slice %1 [0:3:2, 0:1] : (tensor<3x2xi32>) -> tensor<2x1xi32>
  %nine = stablehlo.constant dense<9> : tensor<i32>
  %3 = stablehlo.pad %2, %nine, low = [1, 0], high = [0, 1], interior = [0, 0] : (tensor<2x1xi32>, tensor<i32>) -> tensor<3x2xi32>
  %4 = stablehlo.broadcast %x, sizes = [2] : (tensor<1x3xi32>) -> tensor<2x1x3xi32>
  %at = stablehlo.constant dense<[2, 0]> : tensor<2xi32>
  %5 = "stablehlo.torch_index_select"(%x, %at) {dim = -1 : i64, batch_dims = 0 : i64} : (tensor<1x3xi32>, tensor<2xi32>) -> tensor<1x2xi32>
  return %3, %4, %5 : tensor<3x2xi32>, tensor<2x1x3xi32>, tensor<1x2xi32>
}
// -----
// name: products
// takes: s8[2,2] {{1, 2}, {3, 100}}
// gives: s32[2,2] {{7, 202}, {303, 10006}}
// gives: s32[2] {305, 10609}
// gives: s32[2,2] {{7, 303}, {202, 10006}}
// gives: s32[2] {4, 102}
func.func @main(%x: tensor<2x2xi8>) -> (tensor<2x2xi32>, tensor<2xi32>, tensor<2x2xi32>, tensor<2xi32>) {
  %w = stablehlo.convert %x : (tensor<2x2xi8>) -> tensor<2x2xi32>
  %0 = stablehlo.dot %x, %w, precision = [DEFAULT, HIGHEST] : (tensor<2x2xi8>, tensor<2x2xi32>) -> tensor<2x2xi32>
  %c = stablehlo.constant dense<[[101, 102], [203, 100]]> : tensor<2x2xi32>
  %1 = stablehlo.dot_general %w, %c, batching_dims = [0] x [0], contracting_dims = [1] x [1] : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2xi32>
  %2 = stablehlo.einsum %w, %w, config = "ab,bc->ca" : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  %3 = stablehlo.unary_einsum %w, config = "ab->b" : (tensor<2x2xi32>) -> tensor<2xi32>
  return %0, %1, %2, %3 : tensor<2x2xi32>, tensor<2xi32>, tensor<2x2xi32>, tensor<2xi32>
}
// -----
// name: convolutions, with padding that is written and that is an argument
// takes: f32[1,3,1] {{{1}, {2}, {3}}}
// takes: s32[1,2] {{1, 0}}
// gives: f32[1,3,1] {{{1}, {2}, {3}}}
// gives: f32[1,3,1] {{{10}, {20}, {30}}}
func.func @main(%x: tensor<1x3x1xf32>, %pad: tensor<1x2xi32>) -> (tensor<1x3x1xf32>, tensor<1x3x1xf32>) {
  %k = stablehlo.constant dense<[[[1.0]], [[10.0]]]> : tensor<2x1x1xf32>
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, 0]], lhs_dilate = [2], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x1xf32>, tensor<2x1x1xf32>) -> tensor<1x3x1xf32>
  %1 = "stablehlo.dynamic_conv"(%x, %k, %pad) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, window_strides = array<i64: 2>, lhs_dilation = dense<2> : tensor<1xi64>, batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x1xf32>, tensor<2x1x1xf32>, tensor<1x2xi32>) -> tensor<1x3x1xf32>
  return %0, %1 : tensor<1x3x1xf32>, tensor<1x3x1xf32>
}
// -----
// name: reducers that work in a wider type
// takes: s8[3] {100, 120, 110}
// gives: s32[] 330
// gives: s32[3] {100, 350, 110}
// gives: s32[3] {0, 220, 0}
func.func @main(%x: tensor<3xi8>) -> (tensor<i32>, tensor<3xi32>, tensor<3xi32>) {
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %0 = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
   reducer(%a: tensor<i32>, %b: tensor<i32>) {
    %s = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }
  %at = stablehlo.constant dense<[[7], [1], [1]]> : tensor<3x1xi32>
  %1 = "stablehlo.scatter"(%x, %at, %x) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %s = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }) : (tensor<3xi8>, tensor<3x1xi32>, tensor<3xi8>) -> tensor<3xi32>
  %two = stablehlo.slice %x [0:2] : (tensor<3xi8>) -> tensor<2xi8>
  %2 = "stablehlo.select_and_scatter"(%x, %two, %zero) <{window_dimensions = array<i64: 2>}> ({
  ^bb0(%a: tensor<i8>, %b: tensor<i8>):
    %s = stablehlo.compare GE, %a, %b, SIGNED : (tensor<i8>, tensor<i8>) -> tensor<i1>
    stablehlo.return %s : tensor<i1>
  }, {
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %s = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }) : (tensor<3xi8>, tensor<2xi8>, tensor<i8>) -> tensor<3xi32>
  return %0, %1, %2 : tensor<i32>, tensor<3xi32>, tensor<3xi32>
}
// -----
// name: a sort in total order, and a map that uses a constant from outside
// takes: f32[3] {0, -0, -2}
// gives: f32[3] {-2, -0, 0}
// gives: f32[3] {5, 5, 3}
// gives: u32[3] {3221225472, 2147483648, 0}
func.func @main(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xui32>) {
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %s = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %s : tensor<i1>
  }) {is_stable = true} : (tensor<3xf32>) -> tensor<3xf32>
  %five = stablehlo.constant dense<5.0> : tensor<f32>
  %1 = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<f32>):
    %s = stablehlo.add %a, %five : tensor<f32>
    stablehlo.return %s : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<3xf32>) -> tensor<3xf32>
  %2 = stablehlo.bitcast_convert %0 : (tensor<3xf32>) -> tensor<3xui32>
  return %0, %1, %2 : tensor<3xf32>, tensor<3xf32>, tensor<3xui32>
}
// -----
// name: a loop and branches that use values from outside
// takes: s32[] 3
// takes: f32[2] {1, 2}
// gives: f32[2] {-3, -6}
func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
func.func @run(%n: tensor<i32>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %sum = %x) : tensor<i32>, tensor<2xf32>
   cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = "stablehlo.case"(%i) ({
      %a = stablehlo.composite "my.twice" %sum {decomposition = @twice} : (tensor<2xf32>) -> tensor<2xf32>
      stablehlo.return %a : tensor<2xf32>
    }, {
      %last = stablehlo.compare GT, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %a = "stablehlo.if"(%last) ({
        %b = stablehlo.negate %sum : tensor<2xf32>
        stablehlo.return %b : tensor<2xf32>
      }, {
        %b = stablehlo.add %sum, %x : tensor<2xf32>
        stablehlo.return %b : tensor<2xf32>
      }) : (tensor<i1>) -> tensor<2xf32>
      stablehlo.return %a : tensor<2xf32>
    }) : (tensor<i32>) -> tensor<2xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %next : tensor<i32>, tensor<2xf32>
  }
  %t = stablehlo.tuple %0#1, %n : tuple<tensor<2xf32>, tensor<i32>>
  %u = stablehlo.optimization_barrier %t : tuple<tensor<2xf32>, tensor<i32>>
  %1 = stablehlo.get_tuple_element %u[0] : (tuple<tensor<2xf32>, tensor<i32>>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
// -----
// name: a branch for another platform is not converted
// gives: s32[] 1
func.func @main() -> tensor<i32> {
  %index = stablehlo.constant dense<1> : tensor<i32>
  %0 = "stablehlo.case"(%index) ({
    %a = stablehlo.custom_call @tpu_custom_call() : () -> tensor<i32>
    stablehlo.return %a : tensor<i32>
  }, {
    stablehlo.return %index : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}
// -----
// name: sizes that follow from an argument, through a call and a loop
// takes: s32[3,2] {{1, 2}, {3, 4}, {5, 6}}
// takes: s32[1] {9}
// gives: s32[6] {1, 4, 7, 10, 13, 16}
// gives: s32[3] {4, 5, 6}
// gives: s32[2] {4, 5}
func.func private @count(%n: tensor<1xi32>) -> tensor<?xi32> {
  %0 = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  return %0 : tensor<?xi32>
}
func.func @main(%x: tensor<?x2xi32>, %from: tensor<1xi32>) -> (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) {
  %b = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xi32>) -> tensor<i32>
  %rows = stablehlo.reshape %b : (tensor<i32>) -> tensor<1xi32>
  %all = stablehlo.add %rows, %rows : tensor<1xi32>
  %flat = stablehlo.dynamic_reshape %x, %all : (tensor<?x2xi32>, tensor<1xi32>) -> tensor<?xi32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0:3 = stablehlo.while(%i = %one, %size = %all, %sum = %flat) : tensor<i32>, tensor<1xi32>, tensor<?xi32>
   cond {
    %more = stablehlo.compare LT, %i, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %steps = func.call @count(%size) : (tensor<1xi32>) -> tensor<?xi32>
    %next = stablehlo.add %sum, %steps : tensor<?xi32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %size, %next : tensor<i32>, tensor<1xi32>, tensor<?xi32>
  }
  %ones = stablehlo.constant dense<1> : tensor<1xi32>
  %start = stablehlo.minimum %from, %rows : tensor<1xi32>
  %limit = stablehlo.add %start, %rows : tensor<1xi32>
  %1 = stablehlo.real_dynamic_slice %flat, %start, %limit, %ones : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xi32>
  %fewer = stablehlo.subtract %rows, %ones : tensor<1xi32>
  %2 = "stablehlo.dynamic_gather"(%flat, %rows, %fewer) {dimension_numbers = #stablehlo.gather<offset_dims = [0], start_index_map = [0]>} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xi32>
  return %0#2, %1, %2 : tensor<?xi32>, tensor<?xi32>, tensor<?xi32>
}
// -----
// name: the calls that stand for dynamic operations
// takes: f32[3] {1, 5, 2}
// gives: f32[3] {5, 2, 1}
// gives: f32[3] {1, 6, 8}
// gives: f32[3] {0, 0, 0}
func.func private @add(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.add %a, %b : tensor<f32>
  stablehlo.return %0 : tensor<f32>
}
func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %0:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%x, %n) : (tensor<?xf32>, tensor<i32>) -> (tensor<?xf32>, tensor<?xi32>)
  %size = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %pad = stablehlo.constant dense<[[2, 0]]> : tensor<1x2xi32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%x, %zero, %size, %one, %one, %one, %pad) {called_computations = [@add]} : (tensor<?xf32>, tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<?xf32>
  %2 = stablehlo.custom_call @AllocateBuffer(%size) {indices_of_shape_operands = dense<0> : tensor<1xi64>} : (tensor<1xi32>) -> tensor<?xf32>
  return %0#0, %1, %2 : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}
// -----
// name: strides and paddings that depend on data
// takes: s32[5] {1, 2, 3, 4, 5}
// takes: s64[1] {1}
// takes: s64[1] {2}
// gives: s32[2] {2, 4}
// gives: s32[6] {-1, 2, -1, -1, 4, -1}
func.func @main(%x: tensor<5xi32>, %one: tensor<1xi64>, %two: tensor<1xi64>) -> (tensor<2xi32>, tensor<6xi32>) {
  %five = stablehlo.constant dense<5> : tensor<1xi64>
  %0 = stablehlo.real_dynamic_slice %x, %one, %five, %two : (tensor<5xi32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<2xi32>
  %fill = stablehlo.constant dense<-1> : tensor<i32>
  %1 = stablehlo.dynamic_pad %0, %fill, %one, %one, %two : (tensor<2xi32>, tensor<i32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<6xi32>
  return %0, %1 : tensor<2xi32>, tensor<6xi32>
}
// -----
// name: bounded dimensions
// takes: f32[3] {1, 2, 3}
// takes: s32[] 2
// gives: f32[] 6
// gives: s32[] 3
// gives: f32[] 3
!bounded = tensor<?xf32, #stablehlo.bounds<4>>
func.func @main(%x: !bounded, %n: tensor<i32>) -> (tensor<f32>, tensor<i32>, tensor<f32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %t = stablehlo.transpose %x, dims = [0] : (!bounded) -> !bounded
  %0 = stablehlo.reduce(%t init: %zero) applies stablehlo.add across dimensions = [0] : (!bounded, tensor<f32>) -> tensor<f32>
  %1 = stablehlo.get_dimension_size %t, dim = 0 : (!bounded) -> tensor<i32>
  %cut = stablehlo.set_dimension_size %x, %n, dim = 0 : (!bounded, tensor<i32>) -> !bounded
  %2 = stablehlo.reduce(%cut init: %zero) applies stablehlo.add across dimensions = [0] : (!bounded, tensor<f32>) -> tensor<f32>
  return %0, %1, %2 : tensor<f32>, tensor<i32>, tensor<f32>
}
// -----
// name: CHLO
// takes: f32[2,2] {{1, 4}, {3, 2}}
// gives: f32[2,2] {{11, 14}, {23, 22}}
// gives: s32[2,1] {{1}, {0}}
// gives: f32[2,2] {{18, 32}, {13, 22}}
// gives: f32[2,2] {{1.0000001, 3.9999998}, {3, 2.0000002}}
// gives: s32[2,1] {{1}, {0}}
func.func @main(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x1xi32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x1xi32>) {
  %v = chlo.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %0 = chlo.broadcast_add %x, %v {broadcast_dimensions = array<i64: 0>} : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %values, %1 = chlo.top_k(%x, k = 1) : tensor<2x2xf32> -> (tensor<2x1xf32>, tensor<2x1xi32>)
  %extra = stablehlo.slice %x [0:1, 0:2] : (tensor<2x2xf32>) -> tensor<1x2xf32>
  %row = stablehlo.reshape %extra : (tensor<1x2xf32>) -> tensor<2xf32>
  %2, %last = chlo.scan (%x) inits (%v) dimension = 0 attributes {is_reverse = true} {
  ^bb0(%in: tensor<2xf32>, %carry: tensor<2xf32>):
    %s = stablehlo.add %in, %carry : tensor<2xf32>
    %c = stablehlo.add %s, %row : tensor<2xf32>
    %d = stablehlo.add %c, %in : tensor<2xf32>
    stablehlo.return %s, %d : tensor<2xf32>, tensor<2xf32>
  } : (tensor<2x2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  %three = "chlo.constant_like"(%x) {value = 3.0 : f32} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = chlo.next_after %x, %three : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  %4:2 = stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 1 : i64, largest = true}} : (tensor<2x2xf32>) -> (tensor<2x1xf32>, tensor<2x1xi32>)
  return %0, %1, %2, %3, %4#1 : tensor<2x2xf32>, tensor<2x1xi32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x1xi32>
}
// -----
// name: a shard_map in Shardy's form
// takes: s32[4] {1, 2, 10, 20}
// gives: s32[4] {11, 22, 12, 23}
module attributes {mhlo.num_partitions = 2 : i32} {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%x: tensor<4xi32> {sdy.sharding = #sdy.sharding<@mesh, [{"x", ?}]>}) -> tensor<4xi32> {
    %c = sdy.sharding_constraint %x <@mesh, [{"x"}]> : tensor<4xi32>
    %0 = sdy.manual_computation(%c) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%part: tensor<2xi32>) {
      %sum = "stablehlo.all_reduce"(%part) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids, replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "x">]>}> ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %s = stablehlo.add %a, %b : tensor<i32>
        stablehlo.return %s : tensor<i32>
      }) : (tensor<2xi32>) -> tensor<2xi32>
      %id = stablehlo.partition_id : tensor<ui32>
      %signed = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
      %own = chlo.broadcast_add %sum, %signed : (tensor<2xi32>, tensor<i32>) -> tensor<2xi32>
      sdy.return %own : tensor<2xi32>
    } : (tensor<4xi32>) -> tensor<4xi32>
    return %0 : tensor<4xi32>
  }
}
// -----
// name: a shard_map in GSPMD's form
// takes: s32[4] {1, 2, 10, 20}
// gives: s32[4] {10, 20, 1, 2}
module attributes {mhlo.num_partitions = 2 : i32} {
  func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
    %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2]<=[2]}"} : (tensor<4xi32>) -> tensor<4xi32>
    %1 = stablehlo.custom_call @SPMDFullToShardShape(%0) {mhlo.sharding = "{manual}"} : (tensor<4xi32>) -> tensor<2xi32>
    %2 = "stablehlo.collective_permute"(%1) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, source_target_pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>}> : (tensor<2xi32>) -> tensor<2xi32>
    %3 = stablehlo.custom_call @SPMDShardToFullShape(%2) {mhlo.sharding = "{devices=[2]<=[2]}"} : (tensor<2xi32>) -> tensor<4xi32>
    return %3 : tensor<4xi32>
  }
}
// -----
// name: a shard_map in the strings of older exports
// takes: s32[4] {1, 2, 10, 20}
// gives: s32[4] {2, 1, 20, 10}
module attributes {mhlo.frontend_attributes = {xla.sdy.meshes = "{mesh = #sdy.mesh<[\22x\22=2]>}"}, mhlo.num_partitions = 2 : i32} {
  func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
    %0 = stablehlo.custom_call @xla.sdy.GlobalToLocalShape(%x) {mhlo.frontend_attributes = {xla.sdy.in_shardings = "#sdy.sharding_per_value<[<@mesh, [{\22x\22}]>]>", xla.sdy.manual_axes = "#sdy<manual_axes{\22x\22}>"}} : (tensor<4xi32>) -> tensor<2xi32>
    %1 = stablehlo.reverse %0, dims = [0] : tensor<2xi32>
    %2 = stablehlo.custom_call @xla.sdy.LocalToGlobalShape(%1) {mhlo.frontend_attributes = {xla.sdy.out_shardings = "#sdy.sharding_per_value<[<@mesh, [{\22x\22}]>]>", xla.sdy.manual_axes = "#sdy<manual_axes{\22x\22}>"}} : (tensor<2xi32>) -> tensor<4xi32>
    return %2 : tensor<4xi32>
  }
}
// -----
// name: the generic form throughout, with predicates as bits
// takes: pred[8] {true, false, true, false, false, false, false, true}
// gives: u8[] 133
"builtin.module"() ({
  "func.func"() <{function_type = (tensor<8xi1>) -> tensor<ui8>, sym_name = "main"}> ({
  ^bb0(%arg0: tensor<8xi1> loc("bits")):
    %0 = "stablehlo.bitcast_convert"(%arg0) : (tensor<8xi1>) -> tensor<ui8> loc(fused["a", "b.py":1:2])
    "func.return"(%0) : (tensor<ui8>) -> ()
  }) : () -> ()
}) : () -> ()
