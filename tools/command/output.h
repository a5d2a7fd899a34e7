/* Writing files so that a failure leaves none behind, and nothing that was read is lost. */
#ifndef COMMAND_OUTPUT_H
#define COMMAND_OUTPUT_H

#include "catalog.h"
#include <cJSON.h>

/* Files that appear together or not at all. Set `memory` and `keep`; the rest starts as zero. */
typedef struct batch {
    pool *memory;
    tj_strings keep;    /* files that must not be overwritten, under any name */
    catalog kept;       /* their identities */
    tj_strings folders; /* those that the batch made */
    struct {
        struct pending_file *at;
        size_t count;
    } files;
} batch;

/* Starts a file under a temporary name, making its folder if need be. It ends the previous one. */
tj_status batch_open(batch *self, const char *path, FILE **stream);
tj_status batch_add_tensor(batch *self, const char *path, const tj_tensor_info *info, const void *buffer,
                           int tosa_version);
tj_status batch_add_text(batch *self, const char *path, const char *content);
/* Gives the files their names if `status` is TJ_OK and all were written whole; otherwise removes them. */
tj_status batch_finish(batch *self, tj_status status);

/* Reports anything that was printed and did not arrive. */
tj_status flush_stdout(void);

/* Writes `object` as one line, and frees it. */
void print_json(FILE *stream, cJSON *object);
/* Adds `value` as valid UTF-8, or null if it is null. */
void json_add_text(cJSON *object, const char *key, const char *value);
cJSON *json_append_object(cJSON *array);

#endif
