/* The memory of one input or output. */
#ifndef COMMAND_BUFFER_H
#define COMMAND_BUFFER_H

#include "options.h"

typedef struct buffer {
    tj_tensor_info info;
    void *data;
    void *block;   /* what holds `data` */
    size_t mapped; /* its size if it is a mapping; 0 if it is from malloc */
} buffer;

/* Places the buffer as --guard-pages and --unaligned ask. False if there is not the memory. */
bool buffer_new(buffer *self, const tj_tensor_info *info, const common *options);
void buffer_free(buffer *self);
size_t element_count(const tj_tensor_info *info);
/* The same values on every machine for the same `*state`, which moves on. */
void buffer_randomize(const buffer *self, uint64_t *state);

#endif
