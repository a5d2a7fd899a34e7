/* Constants' elements: decimal lists, splats, hexadecimal strings and resources. */
#include "frontend/mlir/values.h"
#include <string.h>

/* A resource begins with its alignment. */
constexpr int RESOURCE_HEADER_BYTES = 4;

typedef struct constant {
    tj_scanner *s;
    const char *where;
    tj_type type;
    size_t count, width;
} constant;

unsigned tj_hex_digit(char c)
{
    /* One more than each digit's value, so that all else is 0. */
    static const unsigned char digits[256] = {['0'] = 1,  2,  3,          4,  5,  6,  7,  8,
                                              9,          10, ['A'] = 11, 12, 13, 14, 15, 16,
                                              ['a'] = 11, 12, 13,         14, 15, 16};
    return digits[(unsigned char)c] - 1U;
}

static unsigned char *allocate(const constant *c, size_t bytes)
{
    unsigned char *data = c->s->failed ? nullptr : tj_arena_try(c->s->lasting, bytes + 1);
    if (!data)
        tj_scan_fail(c->s, c->where, "out of memory for a constant of %zu bytes", bytes);
    return data;
}

static unsigned char *splat(const constant *c, const void *element)
{
    size_t size = c->count * c->width;
    unsigned char *data = tj_scan_expand(c->s, c->where, size) ? allocate(c, size) : nullptr;
    if (!data || size == 0)
        return data;
    memcpy(data, element, c->width);
    for (size_t done = c->width; done < size; done *= 2)
        memcpy(data + done, data, done < size - done ? done : size - done);
    return data;
}

/* It may be followed by its type. */
static void read_element(const constant *c, void *data, size_t index)
{
    tj_mlir_read_element(c->s, tj_scan_word(c->s), c->type, data, index);
    if (tj_scan_peek(c->s) == ':' && tj_scan_accept(c->s, ":"))
        tj_scan_word(c->s);
}

/* Most text of a model that is printed in decimal is short integers, each with its comma. */
static bool read_short_integer(const constant *c, int64_t limit, void *data, size_t index)
{
    constexpr int MOST_DIGITS = 9;
    const char *digits = c->s->at + (*c->s->at == '-'), *at = digits;
    if (c->s->end - digits <= MOST_DIGITS)
        return false;
    int64_t value = 0;
    for (; at - digits < MOST_DIGITS && *at >= '0' && *at <= '9'; at++)
        value = 10 * value + (*at - '0');
    if (at == digits || (*at != ',' && *at != ']') || value > limit)
        return false;
    tj_set_element_int(c->type, data, index, digits == c->s->at ? value : -value);
    c->s->at = at + (*at == ',');
    return true;
}

static void read_listed(const constant *c, int64_t plain_limit, void *data, size_t index)
{
    if (plain_limit < 0 || !read_short_integer(c, plain_limit, data, index))
        read_element(c, data, index);
}

/* Nested lists, in which only the number of elements is checked. `size` is that of their text. */
static unsigned char *read_list(const constant *c, size_t size)
{
    tj_scanner *s = c->s;
    unsigned char *data = c->count <= size ? allocate(c, c->count * c->width) : nullptr;
    size_t found = 0;
    int64_t plain_limit =
        tj_type_is_float(c->type) ? -1 : tj_type_max(c->type) >> tj_type_defs[c->type].is_unsigned;
    for (char next; (next = tj_scan_peek(s)) && next != '>' && next != '}';) {
        if (next == '[' || next == '{' || next == ']' || next == ',')
            s->at++;
        else if (data && found < c->count)
            read_listed(c, plain_limit, data, found++);
        else
            found += tj_scan_name(s).size > 0;
    }
    if (found != c->count)
        tj_scan_fail(s, c->where, "the constant has %zu elements, and its type has %zu", found, c->count);
    return data;
}

static unsigned char *decode_hex(const constant *c, size_t header, size_t *size)
{
    tj_span text = tj_scan_string(c->s);
    size_t prefix = 2 + 2 * header;
    bool valid = text.size >= prefix && text.size % 2 == 0 && memcmp(text.at, "0x", 2) == 0;
    *size = valid ? (text.size - prefix) / 2 : 0;
    unsigned char *bytes = allocate(c, *size);
    unsigned all_digits = 0;
    for (size_t i = 0, count = bytes ? *size : 0; i < count; i++) {
        unsigned high = tj_hex_digit(text.at[prefix + 2 * i]),
                 low = tj_hex_digit(text.at[prefix + 2 * i + 1]);
        all_digits |= high | low;
        bytes[i] = (unsigned char)(high << 4 | low);
    }
    if (!valid || all_digits > 15)
        tj_scan_fail(c->s, text.at, "expected \"0x\" and pairs of hexadecimal digits");
    return c->s->failed ? nullptr : bytes;
}

/* Sign-extends integers that are stored in fewer bits than a buffer gives them. */
static unsigned char *widen(const constant *c, const unsigned char *bytes, size_t count, size_t stored_bits)
{
    unsigned char *data = allocate(c, count * c->width);
    for (size_t i = 0; data && i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + i * stored_bits / 8, (stored_bits + 7) / 8);
        tj_set_element_int(c->type, data, i, (int64_t)(stored_bits == 1 ? bits >> i % 8 & 1 : bits));
    }
    return data;
}

/* An element takes whole bytes, but up to LLVM 22 bools take a bit each. One element alone is a splat. */
static const unsigned char *read_hex(const constant *c, size_t header)
{
    size_t size = 0, stored = c->type == TJ_INT48 ? 6 : c->width;
    const unsigned char *bytes = decode_hex(c, header, &size);
    if (!bytes)
        return nullptr;
    if (c->type == TJ_BOOL && size != c->count && size == (c->count + 7) / 8)
        return widen(c, bytes, c->count, 1);
    if (size != stored * c->count && size != stored) {
        tj_scan_fail(c->s, c->where, "the constant has %zu bytes, and its type needs %zu", size,
                     stored * c->count);
        return nullptr;
    }
    if (c->type == TJ_INT48 || c->type == TJ_INT4)
        bytes = widen(c, bytes, size / stored, 8 * stored);
    return bytes && size != stored * c->count ? splat(c, bytes) : bytes;
}

static const unsigned char *read_resource(const constant *c)
{
    tj_scanner *s = c->s;
    tj_span key = tj_scan_name(s);
    const tj_span *blob = tj_map_get(&s->resources, key.at, key.size);
    if (!blob) {
        tj_scan_fail(s, c->where,
                     "the file lacks the data of resource %.*s: print it again without eliding constants",
                     TJ_SPAN_ARGS(key));
        return nullptr;
    }
    if (tj_scan_expand(s, c->where, blob->size / 2))
        tj_scan_seek(s, *blob);
    return read_hex(c, RESOURCE_HEADER_BYTES);
}

static const unsigned char *read_elements(const constant *c, size_t size)
{
    char first = tj_scan_peek(c->s);
    if (first == '"')
        return read_hex(c, 0);
    if (first == '[' || first == '>')
        return read_list(c, size);
    int64_t element = 0;
    read_element(c, &element, 0);
    tj_scan_expect(c->s, ">");
    return splat(c, &element);
}

const void *tj_mlir_read_dense(tj_scanner *s, tj_span text, tj_mlir_type *type)
{
    *type = (tj_mlir_type){};
    tj_scan_seek(s, text);
    bool is_resource = tj_scan_accept(s, "dense_resource");
    if (!is_resource)
        tj_scan_expect(s, "dense");
    tj_span inside = tj_scan_term(s);
    /* Constants of a dialect's own types read "dense<type : elements>". */
    bool type_first = !tj_scan_accept(s, ":");
    if (type_first) {
        tj_scan_seek(s, inside);
        tj_scan_expect(s, "<");
    }
    tj_span type_text = tj_scan_term(s);
    tj_mlir_read_type(s, type_text, type);
    int64_t count = tj_shape_count(&type->shape);
    if (count < 0 || count > INT64_MAX / 8 || type->unranked)
        tj_scan_fail(s, type_text.at, "a constant's shape must be known, and its size must fit in memory");
    tj_scan_seek(s, type_first ? (tj_span){type_text.at + type_text.size} : inside);
    tj_scan_expect(s, type_first ? ":" : "<");
    if (s->failed)
        return nullptr;
    constant c = {s, text.at, type->element, (size_t)count, tj_type_size(type->element)};
    const void *data = is_resource ? read_resource(&c) : read_elements(&c, inside.size);
    return s->failed ? nullptr : data;
}

const void *tj_mlir_read_scales(tj_scanner *s, const tj_mlir_type *type)
{
    size_t count = (size_t)tj_shape_count(&type->shape) / TJ_BLOCK_SIZE;
    constant c = {s, type->scale_values.at, type->scale, count, tj_type_size(type->scale)};
    tj_scan_seek(s, type->scale_values);
    return read_list(&c, type->scale_values.size);
}
