#include "ir/diag.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tj_diag {
    tj_arena arena;
    tj_message *messages;
    size_t count;
};

tj_diag *tj_diag_new(void)
{
    return calloc(1, sizeof(tj_diag));
}

void tj_diag_clear(tj_diag *diag)
{
    if (!diag)
        return;
    tj_arena_free(&diag->arena);
    *diag = (tj_diag){};
}

void tj_diag_free(tj_diag *diag)
{
    tj_diag_clear(diag);
    free(diag);
}

size_t tj_diag_count(const tj_diag *diag)
{
    return diag ? diag->count : 0;
}

const tj_message *tj_diag_message(const tj_diag *diag, size_t index)
{
    return index < tj_diag_count(diag) ? &diag->messages[index] : nullptr;
}

const char *tj_diag_text(const tj_diag *diag)
{
    return tj_diag_count(diag) ? diag->messages[0].text : "";
}

/* The length of the UTF-8 character at `c`, or 0 if it is malformed or a control character. */
static int printable_length(const unsigned char *c)
{
    if (*c < 0x80)
        return *c >= ' ' && *c != 0x7f;
    int length = *c >= 0xf8 ? 0 : *c >= 0xf0 ? 4 : *c >= 0xe0 ? 3 : *c >= 0xc0 ? 2 : 0;
    uint32_t code = *c & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((c[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (c[i] & 0x3f);
    }
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !surrogate && (code | 1) != 0xffff ? length : 0;
}

const char *tj_printable(tj_arena *arena, const char *text)
{
    char *copy = tj_arena_alloc(arena, 4 * strlen(text) + 1), *end = copy;
    while (*text) {
        int length = printable_length((const unsigned char *)text);
        end += length ? sprintf(end, "%.*s", length, text) : sprintf(end, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    return copy;
}

const char *tj_abridged(tj_arena *arena, const char *text, size_t most)
{
    size_t length = strlen(text), part = most / 2;
    return length <= most ? text : tj_format(arena, "%.*s...%s", (int)part, text, text + length - part);
}

static const char *keep(tj_arena *arena, const char *text)
{
    return text ? tj_printable(arena, text) : nullptr;
}

static const char *with_origin(tj_arena *arena, const tj_origin *origin, const char *text)
{
    const char *block = origin->block ? tj_format(arena, " of block %s", origin->block) : "";
    const char *tensor = origin->tensor ? tj_format(arena, " -> %s", origin->tensor) : "";
    const char *location = origin->location ? tj_format(arena, " at %s", origin->location) : "";
    return tj_format(arena, "operator %lld%s (%s%s)%s: %s", (long long)origin->index, block, origin->name,
                     tensor, location, text);
}

tj_status tj_vreport(tj_diag *diag, tj_status status, const tj_origin *origin, const char *rule,
                     const char *format, va_list arguments)
{
    if (!diag)
        return status;
    tj_arena *arena = &diag->arena;
    tj_message message = {.status = status, .rule = keep(arena, rule), .op_index = -1};
    const char *text = tj_vformat(arena, format, arguments);
    if (origin) {
        text = with_origin(arena, origin, text);
        message.op_index = origin->index;
        message.op_name = keep(arena, origin->name);
        message.tensor = keep(arena, origin->tensor);
        message.location = keep(arena, origin->location);
    }
    message.text = keep(arena, rule ? tj_format(arena, "%s [%s]", text, rule) : text);
    TJ_PUSH(arena, diag->messages, diag->count, message);
    return status;
}

tj_status tj_report(tj_diag *diag, tj_status status, const tj_origin *origin, const char *rule,
                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tj_vreport(diag, status, origin, rule, format, arguments);
    va_end(arguments);
    return status;
}
