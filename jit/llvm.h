/* LLVM's C API, and all that differs between its versions. */
#ifndef TJ_JIT_LLVM_H
#define TJ_JIT_LLVM_H

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

/* Registers the targets. Any thread may call it, any number of times. */
void tj_llvm_start(void);

#endif
