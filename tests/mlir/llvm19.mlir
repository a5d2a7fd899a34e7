// As LLVM 19 spells it: attributes that later became operands, and operands that became attributes.
!image = tensor<1x4x4x2x!quant.uniform<i8:f32, 0.5:-3>>
func.func @main(%x: !image, %f: tensor<2x3xf32>) -> (tensor<1x3xi32>, tensor<1x2x2xi32>, tensor<1x7x7x2xi8>, tensor<4x6xf32>, tensor<1x5x5x1xi32>, tensor<2xui8>) {
  %w = "tosa.const"() <{value = dense<[[[[1, -2]]], [[[3, 4]]]]> : tensor<2x1x1x2xi8>}> : () -> tensor<2x1x1x2x!quant.uniform<i8<-127:127>:f32:0, {0.1, 0.2}>>
  %b = "tosa.const"() <{value = dense<[10, -20]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %conv = tosa.conv2d %x, %w, %b {dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, quantization_info = #tosa.conv_quant<input_zp = -3, weight_zp = 1>, stride = array<i64: 1, 1>} : (!image, tensor<2x1x1x2x!quant.uniform<i8<-127:127>:f32:0, {0.1, 0.2}>>, tensor<2xi32>) -> tensor<1x4x4x2xi32>
  %q = tosa.rescale %conv {double_round = true, input_zp = 0 : i32, multiplier = array<i32: 1073741824, 1500000000>, output_zp = 5 : i32, per_channel = true, scale32 = true, shift = array<i8: 32, 33>} : (tensor<1x4x4x2xi32>) -> tensor<1x4x4x2xi8>
  %c = tosa.clamp %q {max_fp = 0.0 : f32, max_int = 100 : i64, min_fp = 0.0 : f32, min_int = -90 : i64} : (tensor<1x4x4x2xi8>) -> tensor<1x4x4x2xi8>
  %pool = tosa.avg_pool2d %c {acc_type = i32, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, quantization_info = #tosa.unary_quant<input_zp = 5, output_zp = -1>, stride = array<i64: 2, 2>} : (tensor<1x4x4x2xi8>) -> tensor<1x2x2x2xi8>
  %flat = tosa.reshape %pool {new_shape = array<i64: 1, -1>} : (tensor<1x2x2x2xi8>) -> tensor<1x8xi8>
  %fw = "tosa.const"() <{value = dense<2> : tensor<3x8xi8>}> : () -> tensor<3x8xi8>
  %fb = "tosa.const"() <{value = dense<[1, 2, 3]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %fc = tosa.fully_connected %flat, %fw, %fb {quantization_info = #tosa.conv_quant<input_zp = -1, weight_zp = 0>} : (tensor<1x8xi8>, tensor<3x8xi8>, tensor<3xi32>) -> tensor<1x3xi32>
  %square = tosa.mul %fc, %fc {shift = 2 : i8} : (tensor<1x3xi32>, tensor<1x3xi32>) -> tensor<1x3xi32>
  %seven = "tosa.const"() <{value = dense<7> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
  %quotient = tosa.int_div %square, %seven : (tensor<1x3xi32>, tensor<1x1xi32>) -> tensor<1x3xi32>

  %rows = tosa.reshape %flat {new_shape = array<i64: 1, 2, 4>} : (tensor<1x8xi8>) -> tensor<1x2x4xi8>
  %perms = "tosa.const"() <{value = dense<[0, 2, 1]> : tensor<3xi64>}> : () -> tensor<3xi64>
  %columns = tosa.transpose %rows, %perms : (tensor<1x2x4xi8>, tensor<3xi64>) -> tensor<1x4x2xi8>
  %negated = tosa.negate %columns {quantization_info = #tosa.unary_quant<input_zp = 2, output_zp = -4>} : (tensor<1x4x2xi8>) -> tensor<1x4x2xi8>
  %product = tosa.matmul %rows, %negated {quantization_info = #tosa.matmul_quant<a_zp = 3, b_zp = -6>} : (tensor<1x2x4xi8>, tensor<1x4x2xi8>) -> tensor<1x2x2xi32>

  %edges = "tosa.const"() <{value = dense<[[0, 0], [1, 2], [3, 0], [0, 0]]> : tensor<4x2xi32>}> : () -> tensor<4x2xi32>
  %large = tosa.resize %pool {border = array<i64: 1, 1>, mode = "NEAREST_NEIGHBOR", offset = array<i64: 0, 0>, scale = array<i64: 2, 1, 2, 1>} : (tensor<1x2x2x2xi8>) -> tensor<1x4x4x2xi8>
  %padded = tosa.pad %large, %edges {quantization_info = #tosa.pad_quant<input_zp = -7>} : (tensor<1x4x4x2xi8>, tensor<4x2xi32>) -> tensor<1x7x7x2xi8>

  %bounded = tosa.clamp %f {max_fp = 0x7F800000 : f32, max_int = 0 : i64, min_fp = -1.5 : f32, min_int = 0 : i64} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %joined = tosa.reduce_prod %bounded {axis = 0 : i32} : (tensor<2x3xf32>) -> tensor<1x3xf32>
  %part = tosa.slice %joined {size = array<i64: 1, -1>, start = array<i64: 0, 1>} : (tensor<1x3xf32>) -> tensor<1x2xf32>
  %tiled = tosa.tile %part {multiples = array<i64: 3, 2>} : (tensor<1x2xf32>) -> tensor<3x4xf32>
  %margin = "tosa.const"() <{value = dense<[[1, 0], [0, 2]]> : tensor<2x2xi64>}> : () -> tensor<2x2xi64>
  %fill = "tosa.const"() <{value = dense<2.5> : tensor<f32>}> : () -> tensor<f32>
  %framed = tosa.pad %tiled, %margin, %fill : (tensor<3x4xf32>, tensor<2x2xi64>, tensor<f32>) -> tensor<4x6xf32>

  %tw = "tosa.const"() <{value = dense<3> : tensor<1x3x3x2xi8>}> : () -> tensor<1x3x3x2xi8>
  %tb = "tosa.const"() <{value = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
  %spread = tosa.transpose_conv2d %pool, %tw, %tb {out_pad = array<i64: 0, 0, 0, 0>, out_shape = array<i64: 1, 5, 5, 1>, quantization_info = #tosa.conv_quant<input_zp = -1, weight_zp = 0>, stride = array<i64: 2, 2>} : (tensor<1x2x2x2xi8>, tensor<1x3x3x2xi8>, tensor<1xi32>) -> tensor<1x5x5x1xi32>

  %ends = "tosa.const"() <{value = dense<[-128, 127]> : tensor<2xi8>}> : () -> tensor<2xi8>
  %unsigned = tosa.rescale %ends {double_round = false, input_zp = 0 : i32, multiplier = array<i32: 1073741824>, output_zp = 128 : i32, per_channel = false, scale32 = true, shift = array<i8: 30>} : (tensor<2xi8>) -> tensor<2xui8>
  return %quotient, %product, %padded, %framed, %spread, %unsigned : tensor<1x3xi32>, tensor<1x2x2xi32>, tensor<1x7x7x2xi8>, tensor<4x6xf32>, tensor<1x5x5x1xi32>, tensor<2xui8>
}
