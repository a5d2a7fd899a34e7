/* Files that hold a network in some other format, and the commands that convert them. */
#ifndef TJ_FRONTEND_FOREIGN_H
#define TJ_FRONTEND_FOREIGN_H

#include "ir/diag.h"

/* Fails if the bytes are such a file. `path`, which may be null, goes into the command. */
[[nodiscard]] tj_status tj_refuse_foreign(const char *bytes, size_t size, const char *path, tj_diag *diag);

#endif
