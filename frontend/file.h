/* A whole file's bytes, mapped where the file allows it. */
#ifndef TJ_FRONTEND_FILE_H
#define TJ_FRONTEND_FILE_H

#include "ir/diag.h"

/* All zero is a closed file. The bytes are not terminated. */
typedef struct tj_file {
    const char *bytes;
    size_t size;
    bool mapped;
} tj_file;

/* Pipes work too. The message on failure does not repeat the path. */
[[nodiscard]] tj_status tj_file_open(const char *path, tj_file *file, tj_diag *diag);
void tj_file_close(tj_file *file);

#endif
