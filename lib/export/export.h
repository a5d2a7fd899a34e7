/* Compiling ahead of time: a program as an object file and a header. */
#ifndef TJ_LIB_EXPORT_EXPORT_H
#define TJ_LIB_EXPORT_EXPORT_H

#include "jit/entry/entry.h"
#include "lib/program.h"

/* Spells a scheduled program as the entry points read it. The tables live in the program. */
[[nodiscard]] tj_status tj_export_tables(const tj_build *build, tj_program *program, tj_entry_tables *tables,
                                         tj_diag *diag);

void tj_export_header(FILE *stream, const tj_target *target, const tj_program *program,
                      const tj_entry_tables *tables);

#endif
