#include "jit/target.h"
#include "jit/llvm.h"
#include <string.h>
#include <unistd.h>

typedef struct feature_def {
    tj_feature feature;
    tj_architecture architecture;
    const char *attributes;
} feature_def;

static const feature_def feature_defs[] = {
    {TJ_SSE4, TJ_X86_64, "+ssse3,+sse4.1,+sse4.2,+popcnt,"},
    {TJ_AVX2, TJ_X86_64, "+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,"},
    {TJ_AVX512, TJ_X86_64, "+avx512f,+avx512bw,+avx512dq,+avx512vl,+avx512cd,"},
    {TJ_AVX_VNNI, TJ_X86_64, "+avxvnni,"},
    {TJ_AVX512_VNNI, TJ_X86_64, "+avx512vnni,"},
    {TJ_AVX512_VBMI, TJ_X86_64, "+avx512vbmi,"},
    {TJ_DOTPROD, TJ_AARCH64, "+dotprod,"},
    {TJ_I8MM, TJ_AARCH64, "+i8mm,"},
};

constexpr int V3 = TJ_SSE4 | TJ_AVX2;
constexpr int V4 = V3 | TJ_AVX512;
constexpr int ICELAKE = V4 | TJ_AVX512_VNNI | TJ_AVX512_VBMI;

/* About the most of the last cache that a core reaches quickly, whatever the whole chip has. */
constexpr int L3_BYTES = 32 << 20;

/* LLVM's C API cannot tell what a named CPU has. The first row of an architecture is its baseline. */
typedef struct cpu_def {
    tj_architecture architecture;
    unsigned features;
    int64_t l2_kib;
    const char *names;
} cpu_def;

static const cpu_def cpu_defs[] = {
    {TJ_X86_64, 0, 256, "x86-64"},
    {TJ_X86_64, TJ_SSE4, 256, "x86-64-v2 nehalem westmere sandybridge ivybridge"},
    {TJ_X86_64, V3, 256, "x86-64-v3 haswell broadwell skylake"},
    {TJ_X86_64, V3, 512, "znver1 znver2 znver3"},
    {TJ_X86_64, V3 | TJ_AVX_VNNI, 1280, "alderlake raptorlake meteorlake"},
    {TJ_X86_64, V4, 1024, "x86-64-v4 skylake-avx512"},
    {TJ_X86_64, V4 | TJ_AVX512_VNNI, 1024, "cascadelake cooperlake"},
    {TJ_X86_64, ICELAKE, 1024, "icelake-client icelake-server tigerlake znver4 znver5"},
    {TJ_X86_64, ICELAKE | TJ_AVX_VNNI, 2048, "sapphirerapids emeraldrapids graniterapids"},
    {TJ_AARCH64, 0, 512, "generic cortex-a53 cortex-a57 cortex-a72 cortex-a73"},
    {TJ_AARCH64, TJ_DOTPROD, 512, "cortex-a55 cortex-a76 cortex-a78 cortex-x1 neoverse-n1 apple-m1"},
    {TJ_AARCH64, TJ_DOTPROD | TJ_I8MM, 1024,
     "cortex-a510 cortex-a710 cortex-x2 neoverse-n2 neoverse-v1 neoverse-v2 apple-m2"},
    {TJ_OTHER_ARCHITECTURE, 0, 512, "generic"},
};

/* Whether `list`, whose items are parted by spaces or commas, has the first `length` characters of `item`. */
static bool lists(const char *list, const char *item, size_t length)
{
    while (*list) {
        size_t own = strcspn(list, " ,");
        if (own == length && strncmp(list, item, length) == 0)
            return true;
        list += own;
        list += strspn(list, " ,");
    }
    return false;
}

static const char *adopt(tj_arena *arena, char *message)
{
    const char *copy = tj_format(arena, "%s", message);
    LLVMDisposeMessage(message);
    return copy;
}

static tj_architecture architecture_of(const char *triple)
{
    size_t length = strcspn(triple, "-");
    return lists("x86_64", triple, length)          ? TJ_X86_64
           : lists("aarch64 arm64", triple, length) ? TJ_AARCH64
                                                    : TJ_OTHER_ARCHITECTURE;
}

static unsigned host_features(tj_arena *arena)
{
    const char *present = adopt(arena, LLVMGetHostCPUFeatures());
    unsigned features = 0;
    for (size_t i = 0; i < TJ_COUNT(feature_defs); i++) {
        const char *next = feature_defs[i].attributes;
        while (*next && lists(present, next, strcspn(next, ",")))
            next += strcspn(next, ",") + 1;
        features |= *next ? 0 : feature_defs[i].feature;
    }
    /* A hypervisor may hide one extension and leave those that build on it. */
    if ((features & V3) != V3)
        return features & (TJ_SSE4 | TJ_DOTPROD | TJ_I8MM);
    return features & TJ_AVX512 ? features : features & (V3 | TJ_AVX_VNNI);
}

/* The baseline if `name` is null. */
static const cpu_def *find_cpu(tj_architecture architecture, const char *name)
{
    for (size_t i = 0; i < TJ_COUNT(cpu_defs); i++)
        if (cpu_defs[i].architecture == architecture &&
            (!name || lists(cpu_defs[i].names, name, strlen(name))))
            return &cpu_defs[i];
    return nullptr;
}

static tj_status unknown_cpu(tj_arena *arena, tj_architecture architecture, const char *name, tj_diag *diag)
{
    const char *names = "native";
    for (size_t i = 0; i < TJ_COUNT(cpu_defs); i++)
        if (cpu_defs[i].architecture == architecture)
            names = tj_format(arena, "%s %s", names, cpu_defs[i].names);
    return tj_cannot_run(diag, "unknown CPU %s; the choices are: %s", name, names);
}

static bool is_among(const tj_target *target, const char *cpus)
{
    return lists(cpus, target->tune, strlen(target->tune));
}

static void describe(tj_arena *arena, tj_target *target, int64_t l2_bytes, int64_t l3_bytes)
{
    unsigned has = target->features;
    bool arm = target->architecture == TJ_AARCH64,
         vnni = has & (has & TJ_AVX512 ? TJ_AVX512_VNNI : TJ_AVX_VNNI);
    bool late_zen = is_among(target, "znver4 znver5") && (has & TJ_AVX512);
    target->machine = (tj_machine){
        .vector_bytes = has & TJ_AVX512 ? 64
                        : has & TJ_AVX2 ? 32
                                        : 16,
        .registers = arm || (has & TJ_AVX512) ? 32 : 16,
        .l2_bytes = l2_bytes,
        .l3_bytes = l3_bytes,
        .l3_rate = late_zen ? 20 : 10, /* fitted on Zen 5 and on Zen 3 */
        .memory_rate = late_zen ? 9 : 4.5,
        .byte_table_cost = has & TJ_AVX512_VBMI ? 8
                           : arm                ? 24
                                                : 64,
        .byte_dot = vnni               ? TJ_BYTE_DOT_MIXED
                    : has & TJ_DOTPROD ? TJ_BYTE_DOT_SIGNED
                                       : TJ_BYTE_DOT_NONE,
        .byte_matrix = has & TJ_I8MM,
        .word_dot = vnni,
        .splits_words = arm,
        .spare_adders = late_zen,
        .rounds_down = has & TJ_AVX512,
        .slow_memcpy = is_among(target, "znver3 znver4"),

        .fma = arm || (has & TJ_AVX2),
        .half = arm || (has & TJ_AVX2),
        .rounds = arm || (has & TJ_SSE4),
        .scales = has & TJ_AVX512,
    };
    const char *attributes = arm ? "+neon," : "";
    for (size_t i = 0; i < TJ_COUNT(feature_defs); i++)
        if (has & feature_defs[i].feature)
            attributes = tj_format(arena, "%s%s", attributes, feature_defs[i].attributes);
    target->attributes = tj_arena_string(arena, attributes, strlen(attributes) - (*attributes != 0));
    target->cpu = target->architecture == TJ_X86_64 ? "x86-64" : arm ? "generic" : "";
}

tj_status tj_target_choose(tj_arena *arena, const tj_options *options, tj_target *target, tj_diag *diag)
{
    const char *host = adopt(arena, LLVMGetDefaultTargetTriple());
    const char *name = options->cpu && strcmp(options->cpu, "native") != 0 ? options->cpu : nullptr;
    *target = (tj_target){.triple = options->target ? adopt(arena, LLVMNormalizeTargetTriple(options->target))
                                                    : host};
    target->architecture = architecture_of(target->triple);
    if (options->target && target->architecture == TJ_OTHER_ARCHITECTURE)
        return tj_cannot_run(diag, "cannot compile for %s: the targets are x86_64 and aarch64",
                             options->target);
    const cpu_def *cpu = find_cpu(target->architecture, name);
    if (!cpu)
        return unknown_cpu(arena, target->architecture, name, diag);

    bool same_kind = target->architecture == architecture_of(host);
    bool native = same_kind && !name && (options->cpu || !options->target);
    unsigned present = same_kind ? host_features(arena) : 0;
    int64_t l2_bytes = native ? sysconf(_SC_LEVEL2_CACHE_SIZE) : 0,
            l3_bytes = native ? sysconf(_SC_LEVEL3_CACHE_SIZE) : 0;
    target->features = native ? present : cpu->features;
    target->runs_here = same_kind && !(target->features & ~present);
    target->tune = native ? adopt(arena, LLVMGetHostCPUName()) : name ? name : "generic";
    describe(arena, target, l2_bytes > 0 ? l2_bytes : cpu->l2_kib * 1024,
             l3_bytes > 0 ? tj_min(l3_bytes, L3_BYTES) : L3_BYTES);
    return TJ_OK;
}
