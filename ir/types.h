/* Element types and shapes. */
#ifndef TJ_IR_TYPES_H
#define TJ_IR_TYPES_H

#include "ir/arena.h"

/* What a float type does with its greatest exponent. */
typedef enum tj_specials {
    TJ_SPECIALS_IEEE,    /* infinities and NaNs */
    TJ_SPECIALS_ONE_NAN, /* ordinary numbers, except that all ones is NaN */
    TJ_SPECIALS_NONE
} tj_specials;

typedef struct tj_type_def {
    const char *name;
    int size; /* in a buffer */
    int bits;
    int exponent_bits, fraction_bits; /* both 0 for integers */
    tj_specials specials;
    bool is_unsigned;
} tj_type_def;

extern const tj_type_def tj_type_defs[TJ_TYPE_COUNT];

/* One element: `i` for integer and bool types, `f` for floats. */
typedef union tj_scalar {
    int64_t i;
    double f;
} tj_scalar;

/* The least and greatest values of an integer or bool type. */
int64_t tj_type_min(tj_type type);
int64_t tj_type_max(tj_type type);
/* The value that the type holds after keeping the low bits of `value`. */
int64_t tj_wrap(tj_type type, int64_t value);

double tj_float_decode(tj_type type, uint64_t bits);
/* Rounds to nearest even. Overflow gives infinity, else NaN, else the greatest value, as the type allows. */
uint64_t tj_float_encode(tj_type type, double value);

/* The number of elements; -1 if a dimension is negative or the product overflows. */
int64_t tj_shape_count(const tj_shape *shape);
/* The product of the dimensions after `axis`: how far a flat index moves for one step along it. */
int64_t tj_shape_step(const tj_shape *shape, int axis);
bool tj_shape_equal(const tj_shape *a, const tj_shape *b);
/* Such as "[1, 7, 2]". */
const char *tj_shape_text(tj_arena *arena, const tj_shape *shape);

#endif
