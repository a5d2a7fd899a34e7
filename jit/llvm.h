/* LLVM's C API. */
#ifndef TJ_JIT_LLVM_H
#define TJ_JIT_LLVM_H

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>
#include <string.h>

/* Registers the targets. Any thread may call it, any number of times. */
void tj_llvm_start(void);

#endif
