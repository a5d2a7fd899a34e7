#include "frontend/mlir/values.h"
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    tj_type type;
} element_types[] = {
    {"f32", TJ_FP32},
    {"i8", TJ_INT8},
    {"i32", TJ_INT32},
    {"index", TJ_SHAPE},
    {"i1", TJ_BOOL},
    {"i4", TJ_INT4},
    {"i16", TJ_INT16},
    {"i48", TJ_INT48},
    {"i64", TJ_INT64},
    {"ui8", TJ_UINT8},
    {"u8", TJ_UINT8},
    {"ui16", TJ_UINT16},
    {"u16", TJ_UINT16},
    {"f16", TJ_FP16},
    {"bf16", TJ_BF16},
    {"f64", TJ_FP64},
    {"f8E5M2", TJ_FP8E5M2},
    {"f8E4M3FN", TJ_FP8E4M3},
    {"f6E2M3FN", TJ_FP6E2M3},
    {"f6E3M2FN", TJ_FP6E3M2},
    {"f4E2M1FN", TJ_FP4E2M1},
    {"f8E8M0FNU", TJ_FP8UE8M0},
    {"!tosa.mxint8", TJ_MXINT8},
};

static tj_type element_named(tj_scanner *s, tj_span name)
{
    size_t sign = name.size > 2 && memcmp(name.at, "si", 2) == 0;
    for (size_t i = 0; i < TJ_COUNT(element_types); i++)
        if (tj_span_is((tj_span){name.at + sign, name.size - sign}, element_types[i].name))
            return element_types[i].type;
    tj_scan_fail(s, name.at, "'%.*s' is not a type that TOSA has", TJ_SPAN_ARGS(name));
    return TJ_UNKNOWN;
}

/* Up to the values' type, of "<BLOCK_SHAPE_32:scale:value>". */
static tj_type read_scale_type(tj_scanner *s)
{
    tj_scan_expect(s, "<");
    tj_scan_expect(s, "BLOCK_SHAPE_32");
    tj_scan_expect(s, ":");
    tj_type scale = element_named(s, tj_scan_word(s));
    tj_scan_expect(s, ":");
    return scale;
}

static void read_element_type(tj_scanner *s, tj_mlir_type *type)
{
    tj_span name = tj_scan_word(s);
    if (name.size && tj_map_get(&s->aliases, name.at, name.size)) {
        tj_scan_seek(s, name);
        name = tj_scan_word(s);
    }
    if (tj_span_is(name, "!quant.uniform") || tj_span_is(name, "!quant.any")) {
        tj_scan_expect(s, "<");
        name = tj_scan_word(s);
    } else if (tj_span_is(name, "!tosa.block_scaled")) {
        type->scale = read_scale_type(s);
        name = tj_scan_word(s);
    }
    type->element = element_named(s, name);
    if (type->scale && tj_scan_accept(s, ","))
        type->scale_values = tj_scan_term(s);
}

static int64_t read_dimension(tj_scanner *s)
{
    if (tj_scan_accept(s, "?"))
        return -1;
    const char *start = s->at;
    int64_t size = 0;
    for (; s->at < s->end && tj_hex_digit(*s->at) < 10 && size <= INT32_MAX; s->at++)
        size = size * 10 + (*s->at - '0');
    if (s->at == start)
        tj_scan_unexpected(s, "a size");
    if (size > INT32_MAX)
        tj_scan_fail(s, start, "the limit for the size of an axis is %d", INT32_MAX);
    return size;
}

/* Each size ends at an 'x', which would otherwise be taken for the start of a word. */
static void read_shape(tj_scanner *s, tj_mlir_type *type)
{
    for (char next; (next = tj_scan_peek(s)) == '?' || next == '*' || tj_hex_digit(next) < 10; s->at++) {
        if (tj_scan_accept(s, "*"))
            type->unranked = true;
        else if (type->shape.rank < TJ_MAX_RANK)
            type->shape.dims[type->shape.rank++] = read_dimension(s);
        else
            tj_scan_fail(s, s->at, "the limit for a tensor's rank is %d", TJ_MAX_RANK);
        if (tj_scan_peek(s) != 'x') {
            tj_scan_unexpected(s, "'x'");
            return;
        }
    }
}

void tj_mlir_read_type(tj_scanner *s, tj_span text, tj_mlir_type *type)
{
    *type = (tj_mlir_type){};
    tj_scan_seek(s, text);
    if (tj_scan_accept(s, "!tosa.shape<")) {
        *type = (tj_mlir_type){TJ_SHAPE, {1, {read_dimension(s)}}};
        return;
    }
    if (tj_scan_accept(s, "tensor")) {
        tj_scan_expect(s, "<");
        read_shape(s, type);
    }
    read_element_type(s, type);
}

/* Returns false unless it is all digits, and fits 64 bits. */
static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *value)
{
    bool valid = at < end;
    for (*value = 0; valid && at < end; at++)
        valid = tj_hex_digit(*at) < base && !ckd_mul(value, *value, base) &&
                !ckd_add(value, *value, tj_hex_digit(*at));
    return valid;
}

static bool read_decimal_float(const tj_scanner *s, tj_span literal, double *value)
{
    char text[128], *end = nullptr;
    if (literal.size == 0 || literal.size >= sizeof text)
        return false;
    memcpy(text, literal.at, literal.size);
    text[literal.size] = 0;
    *value = strtod_l(text, &end, s->c_locale);
    return *end == 0;
}

/* Integers have no sign in MLIR, so an i8 may be written -1 or 255. A hexadecimal float gives its bits. */
static bool convert_element(const tj_scanner *s, tj_span literal, tj_type type, void *data, size_t index)
{
    bool negative = literal.size && *literal.at == '-';
    bool hex = literal.size > 2U + negative && memcmp(literal.at + negative, "0x", 2) == 0;
    if (tj_type_is_float(type) && !hex && type != TJ_MXINT8) {
        double value = 0;
        bool valid = read_decimal_float(s, literal, &value);
        tj_set_element_float(type, data, index, value);
        return valid;
    }
    uint64_t magnitude = 0, greatest = UINT64_MAX >> (64 - tj_type_defs[type].bits);
    if (!read_digits(literal.at + negative + 2 * hex, literal.at + literal.size, hex ? 16 : 10, &magnitude)) {
        magnitude = tj_span_is(literal, "true");
        if (!magnitude && !tj_span_is(literal, "false"))
            return false;
    }
    if (tj_type_is_float(type)) {
        uint64_t bits = negative ? -magnitude : magnitude;
        memcpy((char *)data + index * tj_type_size(type), &bits, tj_type_size(type));
    } else {
        tj_set_element_int(type, data, index, (int64_t)(negative ? -magnitude : magnitude));
    }
    return magnitude <= (negative ? greatest / 2 + 1 : greatest);
}

void tj_mlir_read_element(tj_scanner *s, tj_span literal, tj_type type, void *data, size_t index)
{
    if (literal.size == 0)
        tj_scan_unexpected(s, "a number");
    else if (!s->failed && !convert_element(s, literal, type, data, index))
        tj_scan_fail(s, literal.at, "'%.*s' is not a value of %s", TJ_SPAN_ARGS(literal), tj_type_name(type));
}

static tj_scalar read_next_scalar(tj_scanner *s, tj_type *type)
{
    tj_span literal = tj_scan_word(s);
    *type = memchr(literal.at, '.', literal.size) ? TJ_FP64 : TJ_INT64;
    if (tj_scan_accept(s, ":"))
        *type = element_named(s, tj_scan_word(s));
    int64_t buffer = 0;
    tj_mlir_read_element(s, literal, *type, &buffer, 0);
    if (s->failed)
        return (tj_scalar){};
    return tj_type_is_float(*type) ? (tj_scalar){.f = tj_element_float(*type, &buffer, 0)}
                                   : (tj_scalar){.i = tj_element_int(*type, &buffer, 0)};
}

tj_scalar tj_mlir_read_scalar(tj_scanner *s, tj_span text, tj_type *type)
{
    tj_scan_seek(s, text);
    return read_next_scalar(s, type);
}

static int64_t read_next_int(tj_scanner *s)
{
    const char *start = s->at;
    tj_type type;
    tj_scalar value = read_next_scalar(s, &type);
    if (tj_type_is_float(type))
        tj_scan_fail(s, start, "expected an integer, found a float");
    return value.i;
}

int64_t tj_mlir_read_int(tj_scanner *s, tj_span text)
{
    tj_scan_seek(s, text);
    return read_next_int(s);
}

tj_ints tj_mlir_ints_of(tj_scanner *s, const char *where, tj_type type, const tj_shape *shape,
                        const void *data)
{
    size_t count = (size_t)tj_shape_count(shape);
    if (!data || tj_type_is_float(type)) {
        tj_scan_fail(s, where, "expected a constant of integers");
        return (tj_ints){};
    }
    if (!tj_scan_expand(s, where, count * sizeof(int64_t)))
        return (tj_ints){};
    int64_t *values = TJ_NEW(s->lasting, int64_t, count);
    for (size_t i = 0; i < count; i++)
        values[i] = tj_element_int(type, data, i);
    return (tj_ints){values, count};
}

tj_ints tj_mlir_read_ints(tj_scanner *s, tj_span text)
{
    tj_scan_seek(s, text);
    if (tj_scan_peek(s) == 'd') {
        tj_mlir_type type;
        const void *data = tj_mlir_read_dense(s, text, &type);
        return tj_mlir_ints_of(s, text.at, type.element, &type.shape, data);
    }
    const char *closing = tj_scan_accept(s, "[") ? "]" : tj_scan_accept(s, "array") ? ">" : nullptr;
    if (closing && *closing == '>') {
        tj_scan_expect(s, "<");
        tj_scan_word(s);
        tj_scan_accept(s, ":");
    }
    int64_t *values = nullptr;
    size_t count = 0;
    while (closing ? tj_scan_item(s, count, closing) : count == 0)
        TJ_PUSH(s->lasting, values, count, read_next_int(s));
    return (tj_ints){values, count};
}

/* Returns the new size. */
static size_t unescape(char *text, size_t size)
{
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        if (c == '\\' && i + 2 < size && (tj_hex_digit(text[i + 1]) | tj_hex_digit(text[i + 2])) < 16) {
            c = (char)(tj_hex_digit(text[i + 1]) << 4 | tj_hex_digit(text[i + 2]));
            i += 2;
        } else if (c == '\\') {
            c = text[++i];
            c = (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c);
        }
        text[kept++] = c;
    }
    text[kept] = 0;
    return kept;
}

const char *tj_mlir_read_text(tj_scanner *s, tj_span text, size_t *size)
{
    tj_scan_seek(s, text);
    if (tj_scan_peek(s) == '#')
        tj_scan_word(s);
    if (!tj_scan_accept(s, "@"))
        tj_scan_accept(s, "<");
    tj_span name = tj_scan_name(s);
    char *copy = tj_arena_string(s->lasting, name.at, name.size);
    size_t length = unescape(copy, name.size);
    if (size)
        *size = length;
    return copy;
}
