// Control flow, variables, a resource and locations, as LLVM 22 spells them.
#place = loc("model.py":12:8)
module attributes {my.note = "a \"}\" in a string", my.map = affine_map<(d0) -> (d0)>, my.unit} {
  tosa.variable @total = dense<[10, 20]> : tensor<2xi32>
  tosa.variable @last : tensor<2xi32>
  func.func private @declared(tensor<i32>) -> tensor<i32>
  func.func @run(%x: tensor<2xi32> {tosa.tensor_name = "x"} loc("x"), %n: tensor<i32>) -> (tensor<2xi32>, tensor<2xi32> {ml_program.identifier = "chosen"}, tensor<2xi32>, tensor<2xi32>) {
    %step = "tosa.const"() <{values = dense_resource<step.data> : tensor<2xi32>}> : () -> tensor<2xi32>
    %zero = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %start = tosa.variable_read @total : tensor<2xi32>
    %loop:2 = tosa.while_loop (%i = %n, %sum = %start) : (tensor<i32>, tensor<2xi32>) -> (tensor<i32>, tensor<2xi32>) {
      %more = tosa.greater %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
      tosa.yield %more : tensor<i1>
    } do {
    ^bb0(%i: tensor<i32>, %sum: tensor<2xi32>):
      %fewer = tosa.sub %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %next = tosa.add %sum, %step : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32> loc(fused["loop"(#place), "other"])
      tosa.yield %fewer, %next : tensor<i32>, tensor<2xi32>
    }
    tosa.variable_write @total, %loop#1 : tensor<2xi32>
    tosa.variable_write @last, %x : tensor<2xi32>
    %done = tosa.equal %loop#0, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %chosen = tosa.cond_if %done (%a = %x) : tensor<i1> (tensor<2xi32>) -> tensor<2xi32> {
    ^bb0(%a: tensor<2xi32>):
      tosa.yield %a : tensor<2xi32>
    } else {
    ^bb0(%a: tensor<2xi32>):
      %inner = tosa.cond_if %done : tensor<i1> -> tensor<2xi32> {
        tosa.yield %step : tensor<2xi32>
      } else {
        %last = tosa.variable_read @last : tensor<2xi32>
        %twice = tosa.add %a, %last : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
        tosa.yield %twice : tensor<2xi32>
      }
      tosa.yield %inner : tensor<2xi32>
    }
    return %loop#1, %chosen, %chosen, %x : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
  }
}
{-# dialect_resources: { builtin: { step.data: "0x0400000001000000FEFFFFFF" } } #-}
