#include "frontend/mlir/syntax.h"
#include "ir/build.h"
#include <string.h>

/* A module and a function hold the deepest control flow that any level allows. */
constexpr int DEEPEST_NESTING = 2 + 256;
constexpr int MOST_RESULTS = 256;

typedef struct parser {
    tj_scanner *s;
    int depth;
    size_t ops, results;
} parser;

static void append(tj_scanner *s, tj_spans *list, tj_span span)
{
    TJ_PUSH(s->scratch, list->at, list->count, span);
}

static void set(tj_scanner *s, tj_mlir_attributes *attributes, tj_span name, tj_span value)
{
    TJ_PUSH(s->scratch, attributes->at, attributes->count, (tj_mlir_attribute){name, value});
}

static tj_span literal(const char *text)
{
    return (tj_span){text, strlen(text)};
}

void tj_mlir_dictionary(tj_scanner *s, tj_mlir_attributes *attributes)
{
    bool angled = tj_scan_peek(s) == '#' && tj_scan_word(s).size;
    tj_scan_expect(s, angled ? "<" : "{");
    for (size_t n = 0; tj_scan_item(s, n, angled ? ">" : "}"); n++) {
        tj_span name = tj_scan_name(s);
        if (tj_scan_accept(s, "="))
            set(s, attributes, name, tj_scan_value(s));
    }
}

tj_span tj_mlir_find(const tj_mlir_attributes *attributes, const char *name)
{
    for (size_t i = 0; i < attributes->count; i++)
        if (tj_span_is(attributes->at[i].name, name))
            return attributes->at[i].value;
    return (tj_span){};
}

static tj_span parse_ssa_name(tj_scanner *s)
{
    if (tj_scan_peek(s) != '%')
        tj_scan_unexpected(s, "a value such as %0");
    return tj_scan_word(s);
}

static tj_span parse_location(tj_scanner *s)
{
    return tj_scan_accept(s, "loc") ? tj_scan_term(s) : (tj_span){};
}

/* One type, or any number in parentheses. */
static void parse_types(tj_scanner *s, tj_spans *types)
{
    if (!tj_scan_accept(s, "("))
        append(s, types, tj_scan_term(s));
    else
        while (tj_scan_item(s, types->count, ")"))
            append(s, types, tj_scan_term(s));
}

static void parse_function_type(tj_scanner *s, tj_mlir_op *op)
{
    parse_types(s, &op->operand_types);
    tj_scan_expect(s, "->");
    parse_types(s, &op->result_types);
}

static tj_span parse_port_attributes(tj_scanner *s)
{
    return tj_scan_peek(s) == '{' ? tj_scan_term(s) : (tj_span){};
}

/* After the opening parenthesis. A function without a body may leave its arguments unnamed. */
static void parse_arguments(tj_scanner *s, tj_mlir_region *region, tj_spans *attributes)
{
    while (tj_scan_item(s, attributes->count, ")")) {
        if (tj_scan_peek(s) == '%') {
            append(s, &region->arguments, tj_scan_word(s));
            tj_scan_expect(s, ":");
        }
        append(s, &region->argument_types, tj_scan_term(s));
        append(s, attributes, parse_port_attributes(s));
        parse_location(s);
    }
}

static tj_mlir_op *parse_op(parser *p);

/* `region` has the arguments that the operation's own syntax gave; a block's label overrides them. */
static void parse_region(parser *p, tj_mlir_op *op, tj_mlir_region region)
{
    tj_scanner *s = p->s;
    tj_scan_expect(s, "{");
    if (++p->depth > DEEPEST_NESTING)
        tj_scan_fail(s, s->at, "regions nest more than %d deep", DEEPEST_NESTING);
    if (tj_scan_peek(s) == '^') {
        tj_scan_word(s);
        region = (tj_mlir_region){};
        if (tj_scan_accept(s, "("))
            parse_arguments(s, &region, &(tj_spans){});
        tj_scan_expect(s, ":");
    }
    for (tj_mlir_op **last = &region.first; !s->failed && !tj_scan_accept(s, "}"); last = &(*last)->next)
        *last = parse_op(p);
    p->depth--;
    TJ_PUSH(s->scratch, op->regions, op->region_count, region);
}

static void parse_generic(parser *p, tj_mlir_op *op)
{
    tj_scanner *s = p->s;
    tj_scan_expect(s, "(");
    while (tj_scan_item(s, op->operands.count, ")"))
        append(s, &op->operands, parse_ssa_name(s));
    if (tj_scan_accept(s, "<")) {
        tj_mlir_dictionary(s, &op->attributes);
        tj_scan_expect(s, ">");
    }
    if (tj_scan_accept(s, "("))
        while (tj_scan_item(s, op->region_count, ")"))
            parse_region(p, op, (tj_mlir_region){});
    if (tj_scan_peek(s) == '{')
        tj_mlir_dictionary(s, &op->attributes);
    tj_scan_expect(s, ":");
    parse_function_type(s, op);
}

static void parse_symbol(tj_scanner *s, tj_mlir_op *op, const char *attribute)
{
    if (tj_scan_peek(s) != '@')
        return;
    const char *start = tj_scan_word(s).at;
    if (s->at == start + 1)
        tj_scan_string(s);
    set(s, &op->attributes, literal(attribute), (tj_span){start, (size_t)(s->at - start)});
}

static void parse_keyword_attributes(tj_scanner *s, tj_mlir_op *op)
{
    if (tj_scan_accept(s, "attributes"))
        tj_mlir_dictionary(s, &op->attributes);
}

static void parse_module(parser *p, tj_mlir_op *op)
{
    parse_symbol(p->s, op, "sym_name");
    parse_keyword_attributes(p->s, op);
    parse_region(p, op, (tj_mlir_region){});
}

static void parse_function(parser *p, tj_mlir_op *op)
{
    tj_scanner *s = p->s;
    if (tj_scan_peek(s) != '@')
        set(s, &op->attributes, literal("sym_visibility"), tj_scan_name(s));
    parse_symbol(s, op, "sym_name");
    tj_mlir_region body = {};
    tj_scan_expect(s, "(");
    parse_arguments(s, &body, &op->port_attributes[0]);
    if (tj_scan_accept(s, "->")) {
        if (tj_scan_accept(s, "("))
            parse_arguments(s, &(tj_mlir_region){}, &op->port_attributes[1]);
        else
            tj_scan_term(s);
    }
    parse_keyword_attributes(s, op);
    if (tj_scan_peek(s) == '{')
        parse_region(p, op, body);
}

/* "(%inner = %outer, ...)" adds operands, and names them as a region's arguments. */
static tj_mlir_region parse_bindings(tj_scanner *s, tj_mlir_op *op)
{
    tj_mlir_region region = {};
    if (tj_scan_accept(s, "("))
        while (tj_scan_item(s, region.arguments.count, ")")) {
            append(s, &region.arguments, parse_ssa_name(s));
            tj_scan_expect(s, "=");
            append(s, &op->operands, parse_ssa_name(s));
        }
    return region;
}

static void parse_if(parser *p, tj_mlir_op *op)
{
    tj_scanner *s = p->s;
    append(s, &op->operands, parse_ssa_name(s));
    tj_mlir_region branch = parse_bindings(s, op);
    if (tj_scan_accept(s, ":"))
        tj_scan_term(s);
    if (tj_scan_peek(s) == '(')
        parse_types(s, &branch.argument_types);
    if (tj_scan_accept(s, "->"))
        parse_types(s, &op->result_types);
    parse_region(p, op, branch);
    tj_scan_expect(s, "else");
    parse_region(p, op, branch);
    if (tj_scan_peek(s) == '{')
        tj_mlir_dictionary(s, &op->attributes);
}

static void parse_while(parser *p, tj_mlir_op *op)
{
    tj_scanner *s = p->s;
    tj_mlir_region condition = parse_bindings(s, op);
    tj_scan_expect(s, ":");
    parse_function_type(s, op);
    condition.argument_types = op->operand_types;
    parse_region(p, op, condition);
    tj_scan_expect(s, "do");
    parse_region(p, op, (tj_mlir_region){});
    parse_keyword_attributes(s, op);
}

static void parse_variable(parser *p, tj_mlir_op *op)
{
    tj_scanner *s = p->s;
    parse_symbol(s, op, "sym_name");
    if (tj_scan_peek(s) == '{')
        tj_mlir_dictionary(s, &op->attributes);
    if (tj_scan_accept(s, "=")) {
        set(s, &op->attributes, literal("initial_value"), tj_scan_value(s));
    } else {
        tj_scan_expect(s, ":");
        set(s, &op->attributes, literal("type"), tj_scan_term(s));
    }
}

/* Since LLVM 23 an operator's own attributes read "axis(1)" and "mode<BILINEAR>". */
static void parse_inline_attributes(tj_scanner *s, tj_mlir_op *op)
{
    for (;;) {
        const char *before = s->at;
        tj_span name = tj_scan_word(s);
        const char *closing = !name.size || tj_span_is(name, "loc") ? nullptr
                              : tj_scan_accept(s, "(")              ? ")"
                              : tj_scan_accept(s, "<")              ? ">"
                                                                    : nullptr;
        if (!closing) {
            s->at = s->failed ? s->end : before;
            return;
        }
        set(s, &op->attributes, name, tj_scan_value(s));
        tj_scan_expect(s, closing);
    }
}

/* Operands, attributes and types, which is how most operations are written. */
static void parse_plain(parser *p, tj_mlir_op *op)
{
    tj_scanner *s = p->s;
    parse_symbol(s, op, "name");
    for (bool more = tj_scan_accept(s, ",") || tj_scan_peek(s) == '%'; more; more = tj_scan_accept(s, ","))
        append(s, &op->operands, parse_ssa_name(s));
    parse_inline_attributes(s, op);
    if (tj_scan_peek(s) == '{')
        tj_mlir_dictionary(s, &op->attributes);
    if (op->operands.count + op->results.count == 0 && tj_scan_peek(s) != ':')
        return;
    tj_scan_expect(s, ":");
    if (tj_scan_peek(s) == '(')
        parse_function_type(s, op);
    else
        do
            append(s, op->results.count ? &op->result_types : &op->operand_types, tj_scan_term(s));
        while (tj_scan_accept(s, ","));
}

static void parse_results(parser *p, tj_mlir_op *op)
{
    tj_scanner *s = p->s;
    do {
        tj_span name = parse_ssa_name(s), digits = tj_scan_accept(s, ":") ? tj_scan_word(s) : literal("1");
        size_t count = 0;
        for (size_t i = 0; i < digits.size && count <= MOST_RESULTS; i++)
            count = count * 10 + (unsigned char)(digits.at[i] - '0');
        p->results += count;
        if (count < 1 || count > MOST_RESULTS)
            tj_scan_fail(s, name.at, "a group must have 1 to %d results", MOST_RESULTS);
        if (p->results > TJ_MAX_TENSORS)
            tj_scan_fail(s, name.at, "the file has more than %d tensors, which is the limit", TJ_MAX_TENSORS);
        for (size_t i = 0; i < count && !s->failed; i++)
            append(s, &op->results, name);
    } while (tj_scan_accept(s, ","));
    tj_scan_expect(s, "=");
}

static tj_mlir_op *parse_op(parser *p)
{
    static const struct {
        const char *name, *short_name;
        void (*parse)(parser *, tj_mlir_op *);
    } forms[] = {{"builtin.module", "module", parse_module}, {"func.func", "func", parse_function},
                 {"func.return", "return", parse_plain},     {"tosa.cond_if", nullptr, parse_if},
                 {"tosa.while_loop", nullptr, parse_while},  {"tosa.variable", nullptr, parse_variable}};
    tj_scanner *s = p->s;
    tj_mlir_op *op = TJ_NEW(s->scratch, tj_mlir_op, 1);
    bool has_results = tj_scan_peek(s) == '%';
    op->at = s->at;
    if (++p->ops > TJ_MAX_OPERATORS)
        tj_scan_fail(s, op->at, "the file has more than %d operators, which is the limit", TJ_MAX_OPERATORS);
    if (has_results)
        parse_results(p, op);
    bool generic = tj_scan_peek(s) == '"';
    op->name = generic ? tj_scan_string(s) : tj_scan_word(s);
    if (op->name.size == 0)
        tj_scan_unexpected(s, "an operation");
    const char *written = op->name.at;
    void (*parse)(parser *, tj_mlir_op *) =
        op->name.size > 5 && memcmp(written, "tosa.", 5) == 0 ? parse_plain : nullptr;
    for (size_t i = 0; i < TJ_COUNT(forms); i++)
        if (tj_span_is(op->name, forms[i].name) ||
            (forms[i].short_name && tj_span_is(op->name, forms[i].short_name))) {
            op->name = literal(forms[i].name);
            parse = forms[i].parse;
        }
    if (parse)
        (generic ? parse_generic : parse)(p, op);
    else
        tj_scan_fail(s, written, "%.*s is not an operator of the TOSA dialect%s", TJ_SPAN_ARGS(op->name),
                     tj_span_is(op->name, "arith.constant") ? "; write it as tosa.const" : "");
    op->location = parse_location(s);
    return op;
}

static void define(tj_scanner *s, tj_map *map, tj_span name, tj_span value)
{
    *tj_map_slot(s->scratch, map, name.at, name.size) = tj_arena_copy(s->scratch, &value, sizeof value);
}

/* "{-# section: { owner: { key: value } } #-}", of which only constants' data matters. */
static void parse_metadata(tj_scanner *s, int level)
{
    for (size_t n = 0; tj_scan_item(s, n, level ? "}" : "#-}"); n++) {
        tj_span key = tj_scan_name(s);
        tj_scan_expect(s, ":");
        if (level < 2) {
            tj_scan_expect(s, "{");
            parse_metadata(s, level + 1);
        } else {
            define(s, &s->resources, key, tj_scan_term(s));
        }
    }
}

tj_mlir_op *tj_mlir_parse(tj_scanner *s)
{
    parser p = {s};
    tj_mlir_op *first = nullptr, **last = &first;
    for (char next; (next = tj_scan_peek(s));) {
        if (next == '#' || next == '!') {
            tj_span name = tj_scan_word(s);
            tj_scan_expect(s, "=");
            tj_scan_accept(s, "type"); /* up to LLVM 14 */
            define(s, &s->aliases, name, tj_scan_value(s));
        } else if (tj_scan_accept(s, "{-#")) {
            parse_metadata(s, 0);
        } else if (!tj_scan_accept(s, "```")) { /* it may be pasted with its Markdown fence */
            *last = parse_op(&p);
            last = &(*last)->next;
        }
    }
    return first;
}
