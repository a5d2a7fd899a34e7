/* Code that asks the CPU, or the kernel, which instructions may be used. */
#include "jit/entry/entry.h"
#include <assert.h>

/* A register after CPUID, what XGETBV gives, or an entry of Linux's auxiliary vector. */
typedef enum source { EAX, EBX, ECX, EDX, XCR0, AUXV } source;

typedef struct probe {
    tj_feature feature;
    source source;
    uint32_t leaf, subleaf; /* what is asked for */
    uint32_t bits;          /* all of which the answer must have */
} probe;

#define BIT(n) (UINT32_C(1) << (n))

/* In order: OSXSAVE must be seen before XCR0 is read, and implies that leaf 7 exists. */
static const probe probes[] = {
    {TJ_SSE4, ECX, 1, 0, BIT(9) | BIT(19) | BIT(20) | BIT(23)},  /* SSSE3, SSE4.1, SSE4.2, POPCNT */
    {TJ_AVX2, ECX, 1, 0, BIT(12) | BIT(27) | BIT(28) | BIT(29)}, /* FMA, OSXSAVE, AVX, F16C */
    {TJ_AVX2, XCR0, 0, 0, BIT(1) | BIT(2)},                      /* the system saves YMM */
    {TJ_AVX2, EBX, 7, 0, BIT(3) | BIT(5) | BIT(8)},              /* BMI1, AVX2, BMI2 */
    {TJ_AVX2, ECX, 0x80000001, 0, BIT(5)},                       /* LZCNT */
    {TJ_AVX512, XCR0, 0, 0, BIT(5) | BIT(6) | BIT(7)},           /* and masks and ZMM */
    {TJ_AVX512, EBX, 7, 0, BIT(16) | BIT(17) | BIT(28) | BIT(30) | BIT(31)}, /* F, DQ, CD, BW, VL */
    {TJ_AVX_VNNI, EAX, 7, 1, BIT(4)},
    {TJ_AVX512_VNNI, ECX, 7, 0, BIT(11)},
    {TJ_AVX512_VBMI, ECX, 7, 0, BIT(1)},
    {TJ_DOTPROD, AUXV, 16, 0, BIT(20)}, /* AT_HWCAP */
    {TJ_I8MM, AUXV, 26, 0, BIT(13)},    /* AT_HWCAP2 */
};

static LLVMValueRef ask_linux(tj_emitter *e, const probe *p)
{
    LLVMValueRef key = v_index(e, p->leaf), function = LLVMGetNamedFunction(e->module, "getauxval");
    LLVMTypeRef word = LLVMTypeOf(key), type = LLVMFunctionType(word, &word, 1, false);
    function = function ? function : LLVMAddFunction(e->module, "getauxval", type);
    return LLVMBuildCall2(e->builder, type, function, &key, 1, "");
}

static LLVMValueRef ask_x86(tj_emitter *e, const probe *p)
{
    static const char registers[] = "={ax},={bx},={cx},={dx},{ax},{cx}";
    const char *text = p->source == XCR0 ? "xgetbv" : "cpuid";
    LLVMTypeRef word = v_type(e, TJ_INT32, 1), words[] = {word, word, word, word};
    LLVMValueRef in[] = {LLVMConstInt(word, p->leaf, false), LLVMConstInt(word, p->subleaf, false)};
    LLVMTypeRef type = LLVMFunctionType(LLVMStructTypeInContext(e->context, words, TJ_COUNT(words), false),
                                        words, TJ_COUNT(in), false);
    LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), registers, strlen(registers), true, false,
                                         LLVMInlineAsmDialectATT, false);
    LLVMValueRef out = LLVMBuildCall2(e->builder, type, code, in, TJ_COUNT(in), "");
    return LLVMBuildExtractValue(e->builder, out, p->source == XCR0 ? EAX : p->source, "");
}

void tj_return_if_unsupported(tj_emitter *e, LLVMValueRef result)
{
    unsigned probed = 0;
    for (const probe *p = probes; p < probes + TJ_COUNT(probes); p++) {
        if (!(e->target->features & p->feature))
            continue;
        LLVMValueRef present = p->source == AUXV ? ask_linux(e, p) : ask_x86(e, p);
        LLVMValueRef wanted = LLVMConstInt(LLVMTypeOf(present), p->bits, false);
        present = LLVMBuildAnd(e->builder, present, wanted, "");
        tj_return_if(e, LLVMBuildICmp(e->builder, LLVMIntNE, present, wanted, ""), result);
        probed |= p->feature;
    }
    assert(probed == e->target->features);
}
