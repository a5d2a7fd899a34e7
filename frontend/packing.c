#include "frontend/packing.h"
#include <assert.h>

int tj_packed_bits(tj_type type)
{
    return type != TJ_BOOL && tj_type_defs[type].bits < 8 ? tj_type_defs[type].bits
                                                          : 8 * (int)tj_type_size(type);
}

void tj_unpack(tj_type type, const unsigned char *packed, size_t count, unsigned char *buffer)
{
    unsigned bits = (unsigned)tj_packed_bits(type), pending = 0, held = 0;
    unsigned sign = type == TJ_INT4 ? 1U << (bits - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        if (held < bits) {
            pending |= (unsigned)*packed++ << held;
            held += 8;
        }
        buffer[i] = (unsigned char)(((pending & ((1U << bits) - 1)) ^ sign) - sign);
        pending >>= bits;
        held -= bits;
    }
}

void tj_pack(tj_type type, const unsigned char *buffer, size_t count, unsigned char *packed)
{
    unsigned bits = (unsigned)tj_packed_bits(type), pending = 0, held = 0;
    assert(bits < 8);
    for (size_t i = 0; i < count; i++) {
        pending |= (buffer[i] & ((1U << bits) - 1)) << held;
        held += bits;
        if (held >= 8) {
            *packed++ = (unsigned char)pending;
            pending >>= 8;
            held -= 8;
        }
    }
    if (held)
        *packed = (unsigned char)pending;
}
