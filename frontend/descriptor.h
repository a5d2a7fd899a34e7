/* desc.json, which describes one of Arm's test cases. */
#ifndef TJ_FRONTEND_DESCRIPTOR_H
#define TJ_FRONTEND_DESCRIPTOR_H

#include "frontend/file.h"

/* Whether the file has a key that only a descriptor has. */
bool tj_descriptor_is_likely(const tj_file *file);
/* Fills all of `test` but its path and folder. */
[[nodiscard]] tj_status tj_descriptor_parse(tj_arena *arena, const tj_file *file, tj_case *test,
                                            tj_diag *diag);

#endif
