/* The CPU that code is generated for. Only the features named here are ever used. */
#ifndef TJ_JIT_TARGET_H
#define TJ_JIT_TARGET_H

#include "ir/diag.h"
#include "ir/kernel/machine.h"

typedef enum tj_architecture { TJ_X86_64, TJ_AARCH64, TJ_OTHER_ARCHITECTURE } tj_architecture;

typedef enum tj_feature {
    TJ_SSE4 = 1 << 0,
    TJ_AVX2 = 1 << 1,   /* with FMA, F16C and BMI */
    TJ_AVX512 = 1 << 2, /* F, BW, DQ, VL and CD */
    TJ_AVX_VNNI = 1 << 3,
    TJ_AVX512_VNNI = 1 << 4,
    TJ_AVX512_VBMI = 1 << 5,
    TJ_DOTPROD = 1 << 6,
    TJ_I8MM = 1 << 7
} tj_feature;

typedef struct tj_target {
    tj_architecture architecture;
    unsigned features;
    bool runs_here;
    const char *triple, *cpu, *tune, *attributes; /* as LLVM spells them */
    tj_machine machine;
} tj_target;

/* From options->cpu and options->target. The strings live in `arena`. */
[[nodiscard]] tj_status tj_target_choose(tj_arena *arena, const tj_options *options, tj_target *target,
                                         tj_diag *diag);

#endif
