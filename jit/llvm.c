#include "jit/llvm.h"
#include <llvm-c/Target.h>
#include <pthread.h>

#define START_TARGET(name)                  \
    do {                                    \
        LLVMInitialize##name##TargetInfo(); \
        LLVMInitialize##name##Target();     \
        LLVMInitialize##name##TargetMC();   \
        LLVMInitialize##name##AsmPrinter(); \
    } while (0)

static void start(void)
{
    START_TARGET(X86);
    LLVMInitializeX86AsmParser(); /* for CPUID */
    START_TARGET(AArch64);
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
}

void tj_llvm_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}
