/* Prints one core's peak rate of fp32 and of exact int8 multiply-adds, in GMAC/s, as JSON.
 * Build it with -O2 -march=native. Operands stay in registers, so no direct kernel can do better. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#define BYTES 16
#define REGISTER "+w"
#else
#include <immintrin.h>
#define REGISTER "+v"
#if defined(__AVX512BW__)
#define BYTES 64
#define X86(name) _mm512_##name
typedef __m512i native;
#elif defined(__AVX2__)
#define BYTES 32
#define X86(name) _mm256_##name
typedef __m256i native;
#else
#define BYTES 16
#define X86(name) _mm_##name
typedef __m128i native;
#endif
#endif

typedef float floats __attribute__((vector_size(BYTES)));
typedef int32_t ints __attribute__((vector_size(BYTES)));

/* DOT adds PRODUCTS int8 products to each 32-bit lane. */
#if defined(__ARM_FEATURE_DOTPROD)
#define PRODUCTS 4
#define DOT(sum, a, b) (ints) vdotq_s32((int32x4_t)(sum), (int8x16_t)(a), (int8x16_t)(b))
#elif defined(__aarch64__)
#define PRODUCTS 2
#define DOT(sum, a, b) (ints) vpadalq_s16((int32x4_t)(sum), vmull_high_s8((int8x16_t)(a), (int8x16_t)(b)))
#elif defined(__AVX512VNNI__) || (defined(__AVXVNNI__) && BYTES == 32)
#define PRODUCTS 4
#define DOT(sum, a, b) (ints) X86(dpbusd_epi32)((native)(sum), (native)(a), (native)(b))
#else
#define PRODUCTS 2
#define DOT(sum, a, b) ((sum) + (ints)X86(madd_epi16)((native)(a), (native)(b)))
#endif

/* Enough independent sums to hide an instruction's latency, in 16 registers. */
#define EACH_SUM(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
constexpr int SUMS = 12;
constexpr int STEPS = 200000;
constexpr int TRIALS = 100;

/* Makes the compiler forget a value, so that it can neither hoist nor drop the arithmetic. */
#define HIDE(x) __asm__ volatile("" : REGISTER(x))
#define DECLARE(i) typeof(a) sum##i = a;

static void multiply_floats(void)
{
    floats a = {};
    EACH_SUM(DECLARE)
    for (int step = 0; step < STEPS; step++) {
#define FLOAT_STEP(i) \
    HIDE(a);          \
    sum##i += a * a;  \
    HIDE(sum##i);
        EACH_SUM(FLOAT_STEP)
    }
}

static void multiply_ints(void)
{
    ints a = {};
    EACH_SUM(DECLARE)
    for (int step = 0; step < STEPS; step++) {
#define INT_STEP(i)             \
    HIDE(a);                    \
    sum##i = DOT(sum##i, a, a); \
    HIDE(sum##i);
        EACH_SUM(INT_STEP)
    }
}

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double best_rate(void (*loop)(void), int products_per_lane)
{
    const int lanes = BYTES / 4;
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = nanoseconds();
        loop();
        double rate = (double)STEPS * SUMS * lanes * products_per_lane / (nanoseconds() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

int main(void)
{
    double fp32 = best_rate(multiply_floats, 1);
    double int8 = best_rate(multiply_ints, PRODUCTS);
    printf("{\"fp32\": %.1f, \"int8\": %.1f}\n", fp32, int8);
    return 0;
}
