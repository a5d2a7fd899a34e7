/* A cursor over MLIR text. Blanks and comments before a token are skipped.
 *
 * The first failure is reported with its line and column. From then on the text seems to have ended, so
 * callers need test `failed` only where they would otherwise use a missing result. */
#ifndef TJ_FRONTEND_MLIR_SCANNER_H
#define TJ_FRONTEND_MLIR_SCANNER_H

#include "ir/diag.h"
#include "ir/map.h"
#include <locale.h>

/* A piece of the text. All zero is none. */
typedef struct tj_span {
    const char *at;
    size_t size;
} tj_span;

/* For "%.*s", cut to a length that suits a message. */
#define TJ_SPAN_ARGS(span) (int)tj_min((int64_t)(span).size, 100), (span).size ? (span).at : ""

typedef struct tj_scanner {
    const char *start, *at, *end;
    tj_arena *scratch, *lasting; /* for the reader's own needs, and for what the graph keeps */
    tj_diag *diag;
    bool failed;
    locale_t c_locale;
    tj_map aliases, resources; /* each name's tj_span */
    size_t expanded;           /* bytes that aliases, resources and splats have stood for */
    const char *counted, *line_start;
    size_t lines; /* before `counted` */
} tj_scanner;

TJ_PRINTF(3) void tj_scan_fail(tj_scanner *s, const char *where, const char *format, ...);
/* Fails at the next token, saying what should have been there. */
void tj_scan_unexpected(tj_scanner *s, const char *expected);
/* Such as "line 3, column 14". Asking in the text's order takes linear time. */
const char *tj_scan_place(tj_scanner *s, const char *where);
/* Counts bytes that a short piece of text stands for, and returns false past the limit. */
bool tj_scan_expand(tj_scanner *s, const char *where, size_t bytes);

bool tj_span_is(tj_span span, const char *text);
/* Moves to a piece that was skipped earlier, or to what it names if it is an alias. */
void tj_scan_seek(tj_scanner *s, tj_span span);

/* The next token's first character, or 0 at the end. */
char tj_scan_peek(tj_scanner *s);
/* Each consumes punctuation or a whole keyword, if it comes next. */
bool tj_scan_accept(tj_scanner *s, const char *token);
void tj_scan_expect(tj_scanner *s, const char *token);
/* Steps through a list with commas, whose opening was consumed: for (n = 0; tj_scan_item(s, n, ")"); n++) */
bool tj_scan_item(tj_scanner *s, size_t count, const char *closing);

/* A keyword, a number, or a name with its sigil. Empty if none comes next. */
tj_span tj_scan_word(tj_scanner *s);
/* The text between the quotes, with its escapes as they are. */
tj_span tj_scan_string(tj_scanner *s);
/* Either of those. */
tj_span tj_scan_name(tj_scanner *s);
/* Skips a type, or a bracket and all that it holds. */
tj_span tj_scan_term(tj_scanner *s);
/* Skips an attribute's value, with its type. */
tj_span tj_scan_value(tj_scanner *s);

#endif
