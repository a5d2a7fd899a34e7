/* What every fuzz target shares. */
#ifndef TJ_TESTS_FUZZ_H
#define TJ_TESTS_FUZZ_H

#include "tosa_jit.h"
#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A failure has a reason, and every message is safe to print. */
static inline bool succeeded(tj_status status, tj_diag *diag)
{
    assert(status == TJ_OK || tj_diag_count(diag) > 0);
    for (size_t i = 0; i < tj_diag_count(diag); i++) {
        const char *text = tj_diag_message(diag, i)->text;
        char *printable = tj_text_printable(text);
        assert(*text && strcmp(text, printable) == 0);
        free(printable);
    }
    tj_diag_clear(diag);
    return status == TJ_OK;
}

#endif
