/* One scan rewrites the text as strict JSON, keeping its line breaks, and cJSON parses that. */
#include "frontend/json.h"
#include "ir/build.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A lifted list is left in the tree as a string: this character, then the list's index. */
constexpr int BLOB_MARK = 1;
/* A double holds every integer of this many digits. */
constexpr int EXACT_DIGITS = 15;
/* In cJSON's tree a value takes about this many bytes, with its key. */
constexpr int MAX_VALUES = 1 << 25;
constexpr int VALUE_SIZE = 112;

/* A graph's lists are counted here, so that one past its limit is refused before any tree is built. */
typedef enum list_kind { OTHER_LIST, BYTES, OPERATORS, TENSORS, BLOCKS, LIST_KINDS } list_kind;

typedef struct scanner {
    const char *at, *end;
    const char *close; /* the last ] that was searched for, so that no text is searched twice */
    char *out;
    size_t size, capacity;
    size_t lines;               /* line breaks passed and not yet written */
    size_t values, most_values; /* commas and opening brackets */
    int64_t nesting;
    unsigned char lists[CJSON_NESTING_LIMIT + 2]; /* the kind of what is open at each depth */
    size_t objects[LIST_KINDS];
    bool out_of_memory, past_limit;
    list_kind next_list; /* the kind that the last name is a key for */
    tj_json_blobs *blobs;
} scanner;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_word(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '.' || c == '+' ||
           c == '-';
}

static bool starts_with(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

static size_t count_of(char wanted, const char *at, const char *end)
{
    size_t count = 0;
    for (; at < end; at++)
        count += *at == wanted;
    return count;
}

static bool grow(scanner *s, size_t capacity)
{
    char *out = realloc(s->out, capacity);
    s->out_of_memory |= !out;
    if (out) {
        s->out = out;
        s->capacity = capacity;
    }
    return out;
}

/* Room for `size` more characters, or null. */
static inline char *extend(scanner *s, size_t size)
{
    if (size >= s->capacity - s->size && !grow(s, 2 * (s->size + size) + 1))
        return nullptr;
    s->size += size;
    return s->out + s->size - size;
}

static inline void put(scanner *s, const char *text, size_t size)
{
    char *place = extend(s, size);
    if (place)
        memcpy(place, text, size);
}

static void put_lines(scanner *s)
{
    char *place = s->lines ? extend(s, s->lines) : nullptr;
    if (place)
        memset(place, '\n', s->lines);
    s->lines = 0;
}

static void skip_past(scanner *s, const char *closer)
{
    const char *found = memmem(s->at, (size_t)(s->end - s->at), closer, strlen(closer));
    const char *next = found ? found + strlen(closer) : s->end;
    s->lines += count_of('\n', s->at, next);
    s->at = next;
}

static void skip_line(scanner *s)
{
    while (s->at < s->end && *s->at != '\n' && *s->at != '\r')
        s->at++;
}

/* Skips spaces and comments, and returns the character after them, or 0 at the end. */
static inline char peek(scanner *s)
{
    while (s->at < s->end) {
        if (is_space(*s->at))
            s->lines += *s->at++ == '\n';
        else if (*s->at == '#' || starts_with(s->at, s->end, "//"))
            skip_line(s);
        else if (starts_with(s->at, s->end, "/*"))
            skip_past(s, "*/");
        else if (starts_with(s->at, s->end, "\xc2\xa0")) /* a web page's no-break space */
            s->at += 2;
        else
            return *s->at;
    }
    return 0;
}

static bool find_opening(scanner *s)
{
    if (starts_with(s->at, s->end, "\xef\xbb\xbf"))
        s->at += 3;
    while (peek(s) != '{' && s->at < s->end)
        skip_line(s);
    return s->at < s->end;
}

static bool is_utf16(const char *text, const char *end)
{
    return starts_with(text, end, "\xff\xfe") || starts_with(text, end, "\xfe\xff");
}

bool tj_json_is_likely(const char *text, size_t size)
{
    scanner s = {.at = text, .end = text + size};
    return is_utf16(s.at, s.end) ||
           (find_opening(&s) && !memchr(text, 0, (size_t)(s.at - text)) && !starts_with(s.at, s.end, "{-#"));
}

static void note_name(scanner *s, const char *start, const char *end)
{
    size_t size = s->blobs ? (size_t)(end - start) : 0;
    s->next_list = size >= 4 && starts_with(end - 4, end, "data")      ? BYTES
                   : size == 9 && starts_with(start, end, "operators") ? OPERATORS
                   : size == 7 && starts_with(start, end, "tensors")   ? TENSORS
                   : size == 6 && starts_with(start, end, "blocks")    ? BLOCKS
                                                                       : OTHER_LIST;
}

static void scan_escape(scanner *s)
{
    char digits[3] = {};
    if (s->end - s->at >= 4 && s->at[1] == 'x')
        memcpy(digits, s->at + 2, 2);
    if (strspn(digits, "0123456789abcdefABCDEF") == 2) { /* flatc's spelling of a byte that is not UTF-8 */
        char byte = (char)strtol(digits, nullptr, 16);
        if (byte == '"' || byte == '\\')
            put(s, "\\", 1);
        put(s, &byte, 1);
        s->at += 4;
    } else {
        bool needless = s->at[1] == '\'';
        put(s, s->at + needless, 2 - needless);
        s->at += 2;
    }
}

static void scan_string(scanner *s)
{
    char quote = *s->at++;
    const char *start = s->at;
    put(s, "\"", 1);
    while (s->at < s->end && *s->at != quote) {
        if (*s->at == '\\' && s->end - s->at >= 2) {
            scan_escape(s);
            continue;
        }
        if (*s->at == '"')
            put(s, "\\", 1);
        const char *run = s->at++;
        while (s->at < s->end && *s->at != quote && *s->at != '"' && *s->at != '\\')
            s->at++;
        put(s, run, (size_t)(s->at - run));
    }
    note_name(s, start, s->at);
    if (s->at < s->end) {
        put(s, "\"", 1);
        s->at++;
    }
}

/* Whether cJSON reads the word as it stands, and exactly. */
static bool is_strict(const char *word, const char *end)
{
    const char *digits = word + (*word == '-'), *after = digits;
    while (after < end && is_digit(*after))
        after++;
    if (after > digits)
        return after == end ? after - digits <= EXACT_DIGITS : *after == '.' || (*after | 0x20) == 'e';
    return end - word == 5
               ? starts_with(word, end, "false")
               : end - word == 4 && (starts_with(word, end, "true") || starts_with(word, end, "null"));
}

static void scan_word(scanner *s)
{
    const char *start = s->at;
    while (s->at < s->end && is_word(*s->at))
        s->at++;
    bool quoted = !is_strict(start, s->at);
    put(s, "\"", quoted);
    put(s, start, (size_t)(s->at - start));
    put(s, quoted ? "\"" : " ", 1);
    note_name(s, start, s->at);
}

/* Reads the numbers before `close`, which is a bracket. Gives up on anything but bytes and commas. */
static bool parse_bytes(const char *at, const char *close, unsigned char *bytes, size_t *count, size_t *lines)
{
    size_t size = 0, breaks = 0;
    for (bool separated = true;;) {
        char c = *at++;
        if (is_space(c)) {
            breaks += c == '\n';
        } else if (is_digit(c) && separated) {
            unsigned value = (unsigned)(c - '0');
            while (is_digit(*at) && value <= UINT8_MAX)
                value = 10 * value + (unsigned)(*at++ - '0');
            if (value > UINT8_MAX)
                return false;
            bytes[size++] = (unsigned char)value;
            separated = *at == ',';
            at += separated;
        } else if (c == ',' && !separated) {
            separated = true;
        } else {
            *count = size;
            *lines = breaks;
            return at > close;
        }
    }
}

static bool lift_bytes(scanner *s)
{
    const char *first = s->at + 1;
    if (s->close < first) {
        const char *found = memchr(first, ']', (size_t)(s->end - first));
        s->close = found ? found : s->end;
    }
    const char *close = s->close;
    if (close == s->end || memchr(first, '[', (size_t)(close - first)))
        return false;
    /* Pages of this that are never written cost nothing. */
    unsigned char *bytes = tj_arena_try(s->blobs->arena, (size_t)(close - first) / 2 + 1);
    s->out_of_memory |= !bytes;
    size_t count = 0, lines = 0;
    if (!bytes || !parse_bytes(first, close, bytes, &count, &lines))
        return false;
    char mark[32];
    put(s, mark, (size_t)snprintf(mark, sizeof mark, "\"%c%zu\"", BLOB_MARK, s->blobs->count));
    TJ_PUSH(s->blobs->arena, s->blobs->lists, s->blobs->count, (tj_bytes){bytes, count});
    s->lines += lines;
    s->at = close + 1;
    return true;
}

static tj_status check_counts(const scanner *s, tj_diag *diag)
{
    return tj_check_counts(s->objects[OPERATORS], s->objects[TENSORS], s->objects[BLOCKS], diag);
}

static void open_bracket(scanner *s, char bracket, list_kind kind)
{
    s->objects[s->lists[s->nesting]] += bracket == '{';
    s->lists[++s->nesting] = bracket == '[' ? kind : OTHER_LIST;
    s->past_limit = s->nesting > CJSON_NESTING_LIMIT || check_counts(s, nullptr) != TJ_OK;
}

static void scan_punctuation(scanner *s)
{
    char c = *s->at;
    list_kind kind = s->next_list;
    s->next_list = c == ':' ? kind : OTHER_LIST;
    if (c == '[' && kind == BYTES && lift_bytes(s))
        return;
    s->at++;
    if (c == ',') {
        char next = peek(s);
        if (next == ']' || next == '}')
            return;
    }
    if (c == '[' || c == '{')
        open_bracket(s, c, kind);
    s->nesting -= (c == ']' || c == '}') && s->nesting;
    s->values += c == ',' || c == '[' || c == '{';
    s->past_limit |= s->values > s->most_values;
    /* cJSON would take a control character for a space. */
    put(s, (unsigned char)c < ' ' ? "?" : &c, 1);
}

/* Returns false if the text ends before its object does. */
static bool scan_object(scanner *s)
{
    int64_t depth = 0;
    do {
        char c = peek(s);
        put_lines(s);
        if (s->at == s->end)
            return false;
        depth += (c == '{') - (c == '}');
        if (c == '"' || c == '\'')
            scan_string(s);
        else if (is_word(c))
            scan_word(s);
        else
            scan_punctuation(s);
    } while (depth > 0 && !s->out_of_memory && !s->past_limit);
    return true;
}

static tj_status parse(scanner *s, cJSON **root, tj_diag *diag)
{
    if (is_utf16(s->at, s->end))
        return tj_cannot_run(diag, "the text is UTF-16; save it as UTF-8");
    if (!find_opening(s))
        return tj_cannot_run(diag, "not JSON: no line begins with {");
    bool complete = scan_object(s);
    put(s, "", 1);
    if (s->out_of_memory)
        return tj_cannot_run(diag, "out of memory");
    TJ_TRY(check_counts(s, diag));
    if (s->values > s->most_values)
        return tj_cannot_run(diag, "the JSON has more than %zu values, which is the limit%s", s->most_values,
                             s->most_values < MAX_VALUES ? " with this much memory" : "");
    if (s->nesting > CJSON_NESTING_LIMIT)
        return tj_cannot_run(diag, "line %zu: the JSON nests more than %d deep, which is the limit",
                             1 + count_of('\n', s->out, s->out + s->size), CJSON_NESTING_LIMIT);
    const char *stop = s->out;
    errno = 0;
    cJSON *tree = cJSON_ParseWithLengthOpts(s->out, s->size, &stop, true);
    if (!tree && errno == ENOMEM)
        return tj_cannot_run(diag, "out of memory");
    size_t line = 1 + count_of('\n', s->out, tree ? s->out + s->size : stop);
    if (!tree && !complete)
        return tj_cannot_run(diag, "line %zu: the JSON is cut short, or a bracket or quote is missing", line);
    if (!tree)
        return tj_cannot_run(diag, "line %zu: malformed JSON", line);
    if (peek(s) && starts_with(s->at, s->end, "```")) /* pasted with its Markdown fence */
        skip_line(s);
    if (peek(s)) {
        cJSON_Delete(tree);
        return tj_cannot_run(diag, "line %zu: more text follows the end of the JSON", line + s->lines);
    }
    *root = tree;
    return TJ_OK;
}

tj_status tj_json_parse(const char *text, size_t size, tj_json_blobs *blobs, cJSON **root, tj_diag *diag)
{
    scanner s = {.at = text, .end = text + size, .close = text, .blobs = blobs};
    /* Reading may take half of the memory, and a graph is as large again as its tree. */
    s.most_values = (size_t)tj_min(MAX_VALUES, (int64_t)(tj_machine_memory() / (blobs ? 4 : 2) / VALUE_SIZE));
    *root = nullptr;
    tj_status status = parse(&s, root, diag);
    free(s.out);
    return status;
}

bool tj_json_number(const cJSON *item, double *value)
{
    if (cJSON_IsNumber(item)) {
        *value = item->valuedouble;
        return true;
    }
    if (!cJSON_IsString(item))
        return false;
    char *end = nullptr;
    *value = strtod(item->valuestring, &end);
    return end != item->valuestring && !*end;
}

bool tj_json_integer(const cJSON *item, int64_t *value)
{
    if (cJSON_IsNumber(item)) {
        bool whole = item->valuedouble == trunc(item->valuedouble) && fabs(item->valuedouble) < 0x1p63;
        *value = whole ? (int64_t)item->valuedouble : 0;
        return whole;
    }
    if (!cJSON_IsString(item))
        return false;
    char *end = nullptr;
    errno = 0;
    *value = strtoll(item->valuestring, &end, strpbrk(item->valuestring, "xX") ? 16 : 10);
    return end != item->valuestring && !*end && errno == 0;
}

bool tj_json_blob(const tj_json_blobs *blobs, const cJSON *item, tj_bytes *bytes)
{
    if (!cJSON_IsString(item) || item->valuestring[0] != BLOB_MARK)
        return false;
    size_t index = strtoull(item->valuestring + 1, nullptr, 10);
    if (index < blobs->count)
        *bytes = blobs->lists[index];
    return index < blobs->count;
}
