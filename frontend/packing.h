/* Elements narrower than a byte, as files pack them: the first in the lowest bits. */
#ifndef TJ_FRONTEND_PACKING_H
#define TJ_FRONTEND_PACKING_H

#include "ir/types.h"

/* The bits that one element takes. Only for those below 8 is there anything to do. */
int tj_packed_bits(tj_type type);

void tj_unpack(tj_type type, const unsigned char *packed, size_t count, unsigned char *buffer);
void tj_pack(tj_type type, const unsigned char *buffer, size_t count, unsigned char *packed);

#endif
