#include "frontend/mlir/scanner.h"
#include <string.h>

constexpr int LONGEST_ALIAS_CHAIN = 16;
/* How much more than its own size a file may stand for. */
constexpr size_t MOST_EXPANSION = 1 << 30;

const char *tj_scan_place(tj_scanner *s, const char *where)
{
    if (!s->counted || where < s->counted) {
        s->counted = s->line_start = s->start;
        s->lines = 0;
    }
    for (const char *next; (next = memchr(s->counted, '\n', (size_t)(where - s->counted))); s->lines++)
        s->counted = s->line_start = next + 1;
    s->counted = where;
    return tj_format(s->lasting, "line %zu, column %td", s->lines + 1, where - s->line_start + 1);
}

void tj_scan_fail(tj_scanner *s, const char *where, const char *format, ...)
{
    if (!s->failed) {
        va_list arguments;
        va_start(arguments, format);
        const char *text = tj_vformat(s->scratch, format, arguments);
        va_end(arguments);
        tj_report(s->diag, TJ_CANNOT_RUN, nullptr, nullptr, "%s: %s", tj_scan_place(s, where), text);
    }
    s->failed = true;
    s->at = s->end;
}

void tj_scan_unexpected(tj_scanner *s, const char *expected)
{
    tj_span found = tj_scan_word(s);
    found.size += found.size == 0 && s->at < s->end;
    if (found.size && *found.at == '\033')
        tj_scan_fail(s, found.at, "the text has a terminal's colour codes; save it without them");
    else if (found.size)
        tj_scan_fail(s, found.at, "expected %s, found '%.*s'", expected, TJ_SPAN_ARGS(found));
    else
        tj_scan_fail(s, s->end, "expected %s, but the file ends: it may be cut short", expected);
}

bool tj_scan_expand(tj_scanner *s, const char *where, size_t bytes)
{
    if (bytes > MOST_EXPANSION + (size_t)(s->end - s->start) - s->expanded)
        tj_scan_fail(s, where, "splats, aliases and resources add more than %zu bytes, which is the limit",
                     MOST_EXPANSION);
    else
        s->expanded += bytes;
    return !s->failed;
}

bool tj_span_is(tj_span span, const char *text)
{
    return span.size == strlen(text) && memcmp(span.at, text, span.size) == 0;
}

void tj_scan_seek(tj_scanner *s, tj_span span)
{
    for (int chain = 0; !s->failed; chain++) {
        s->at = span.at;
        bool named = span.size && (*span.at == '#' || *span.at == '!');
        const tj_span *value = named ? tj_map_get(&s->aliases, span.at, span.size) : nullptr;
        if (!value || !tj_scan_expand(s, span.at, value->size))
            return;
        if (chain == LONGEST_ALIAS_CHAIN)
            tj_scan_fail(s, span.at, "aliases name one another more than %d deep", LONGEST_ALIAS_CHAIN);
        span = *value;
    }
}

static bool comes_next(const tj_scanner *s, const char *text)
{
    size_t size = strlen(text);
    return size <= (size_t)(s->end - s->at) && memcmp(s->at, text, size) == 0;
}

static void skip_line(tj_scanner *s)
{
    while (s->at < s->end && *s->at != '\n' && *s->at != '\r')
        s->at++;
}

char tj_scan_peek(tj_scanner *s)
{
    while (s->at < s->end) {
        char c = *s->at;
        if (c == ' ' || c == '\n' || c == '\t' || c == '\r')
            s->at++;
        else if (c == '/' && comes_next(s, "//"))
            skip_line(s);
        else if (c == '\xc2' && comes_next(s, "\xc2\xa0")) /* a web page's no-break space */
            s->at += 2;
        else if (c == 0)
            tj_scan_fail(s, s->at, "a NUL byte, which MLIR text cannot hold");
        else
            return c;
    }
    return 0;
}

static bool is_alphanumeric(char c)
{
    return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z');
}

static bool in_word(const tj_scanner *s, const char *at)
{
    if (at == s->end)
        return false;
    switch (*at) {
    case '-':
        return at + 1 == s->end || at[1] != '>';
    case '_':
    case '.':
    case '$':
    case '+':
    case '#':
        return true;
    default:
        return is_alphanumeric(*at);
    }
}

bool tj_scan_accept(tj_scanner *s, const char *token)
{
    if (tj_scan_peek(s) != *token || !comes_next(s, token))
        return false;
    const char *after = s->at + strlen(token);
    if (is_alphanumeric(*token) && in_word(s, after))
        return false;
    s->at = after;
    return true;
}

void tj_scan_expect(tj_scanner *s, const char *token)
{
    if (!tj_scan_accept(s, token) && !s->failed)
        tj_scan_unexpected(s, tj_format(s->scratch, "'%s'", token));
}

bool tj_scan_item(tj_scanner *s, size_t count, const char *closing)
{
    if (tj_scan_accept(s, closing))
        return false;
    if (count && !tj_scan_accept(s, ",") && !s->failed)
        tj_scan_unexpected(s, tj_format(s->scratch, "',' or '%s'", closing));
    return !s->failed;
}

static tj_span since(const tj_scanner *s, const char *start)
{
    return (tj_span){start, (size_t)(s->at - start)};
}

tj_span tj_scan_word(tj_scanner *s)
{
    char first = tj_scan_peek(s);
    const char *start = s->at, *at = start + (first == '%' || first == '^' || first == '@' || first == '!');
    while (in_word(s, at))
        at++;
    s->at = at;
    return since(s, start);
}

tj_span tj_scan_string(tj_scanner *s)
{
    tj_scan_expect(s, "\"");
    const char *start = s->at;
    for (const char *quote; (quote = memchr(s->at, '"', (size_t)(s->end - s->at)));) {
        const char *escapes = quote;
        while (escapes > start && escapes[-1] == '\\')
            escapes--;
        s->at = quote + 1;
        if ((quote - escapes) % 2 == 0)
            return (tj_span){start, (size_t)(quote - start)};
    }
    tj_scan_fail(s, start - 1, "this string never ends: the file may be cut short");
    return (tj_span){s->end};
}

tj_span tj_scan_name(tj_scanner *s)
{
    if (tj_scan_peek(s) == '"')
        return tj_scan_string(s);
    tj_span word = tj_scan_word(s);
    if (word.size == 0)
        tj_scan_unexpected(s, "a name");
    return word;
}

static char closing_of(char c)
{
    return (char)(c == '(' ? ')' : c == '[' || c == '{' || c == '<' ? c + 2 : 0);
}

/* Counts only brackets of the first kind, since '>' is also part of "->" and ">=". */
static void skip_brackets(tj_scanner *s)
{
    const char *start = s->at;
    const char opening = *start, closing = closing_of(opening);
    size_t depth = 0;
    for (const char *at = start; at < s->end;) {
        if (*at == '"' || *at == '/') {
            s->at = at;
            if (*at == '"')
                tj_scan_string(s);
            else if (comes_next(s, "//"))
                skip_line(s);
            at = s->at > at ? s->at : at + 1;
            continue;
        }
        depth += *at == opening;
        depth -= *at == closing && !(closing == '>' && (at[-1] == '-' || (at + 1 < s->end && at[1] == '=')));
        at++;
        if (depth == 0) {
            s->at = at;
            return;
        }
    }
    tj_scan_fail(s, start, "this '%c' is never closed: the file may be cut short", opening);
}

tj_span tj_scan_term(tj_scanner *s)
{
    const char *start = tj_scan_word(s).at;
    while (s->at < s->end) {
        if (*s->at == '"')
            tj_scan_string(s);
        else if (closing_of(*s->at) && (*s->at != '{' || s->at == start))
            skip_brackets(s);
        else
            break;
    }
    if (s->at == start)
        tj_scan_unexpected(s, "a type or a value");
    return since(s, start);
}

tj_span tj_scan_value(tj_scanner *s)
{
    tj_span value = tj_scan_term(s);
    while (tj_scan_accept(s, "->") || tj_scan_accept(s, "::") || tj_scan_accept(s, ":")) {
        tj_scan_term(s);
        value = since(s, value.at);
    }
    return value;
}
