/* LLVM's C API, and all that differs between its versions. */
#ifndef TJ_JIT_LLVM_H
#define TJ_JIT_LLVM_H

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/Config/llvm-config.h>
#include <string.h>

/* For a while 512-bit registers were a feature of their own. */
#if LLVM_VERSION_MAJOR < 22
#define TJ_LLVM_WIDE_VECTORS "+evex512,"
#else
#define TJ_LLVM_WIDE_VECTORS ""
#endif

/* The nearest name that this LLVM knows. */
static inline const char *tj_llvm_cpu_name(const char *name)
{
    return LLVM_VERSION_MAJOR < 19 && strcmp(name, "znver5") == 0 ? "znver4" : name;
}

/* Up to LLVM 21 a masked gather or scatter takes its alignment as an operand. */
#define TJ_LLVM_ALIGNMENT_OPERAND (LLVM_VERSION_MAJOR < 22)

/* Registers the targets. Any thread may call it, any number of times. */
void tj_llvm_start(void);

#endif
