/* The support table, written from the same rows that the type check uses. */
#include "ir/ops.h"
#include <stdlib.h>
#include <string.h>

static const int versions[] = {40, 50, 60, 70, 80, 100, 110};

static const char introduction[] =
    "# Supported operators\n\n"
    "`tosa-jit operators` writes this page from the operator table. Any choice of one type from each list in "
    "a row\n"
    "is legal. Operands that a row does not name share a named one's type, or have a fixed one.\n\n"
    "A type exists only in some versions, and needs its own extension:\n\n"
    "| Type | Versions | Needs |\n|---|---|---|\n";

/* `set` has one bit for each of `versions`. */
static void print_versions(FILE *out, tj_arena *arena, unsigned set)
{
    for (const char *separator = ""; set; separator = ", ") {
        int first = __builtin_ctz(set), last = first + __builtin_ctz(~(set >> first)) - 1;
        fprintf(out, "%s%s", separator, tj_version_text(arena, versions[first]));
        if (last > first)
            fprintf(out, " to %s", tj_version_text(arena, versions[last]));
        set &= ~0U << (last + 1);
    }
}

static void print_needs(FILE *out, unsigned needs)
{
    fputs(" |", out);
    for (const char *separator = " "; needs; needs &= needs - 1, separator = ", ")
        fprintf(out, "%s%s", separator, tj_need_names[__builtin_ctz(needs)]);
    fputs(" |\n", out);
}

static void print_type(FILE *out, tj_arena *arena, int type)
{
    unsigned set = 0;
    for (size_t i = 0; i < TJ_COUNT(versions); i++)
        set |= (tj_version_types(versions[i]) >> type & 1) << i;
    if (!set)
        return;
    fprintf(out, "| %s | ", tj_type_set_text(arena, TJ_SET(type)));
    print_versions(out, arena, set);
    print_needs(out, type == TJ_TYPE_COUNT ? TJ_NEED_MX_COMMON : tj_type_needs((tj_type)type, false));
}

static const char *column_name(const tj_signature *signature, tj_column column)
{
    const tj_operand *lists[] = {signature->inputs, signature->outputs};
    for (size_t i = 0; i < TJ_COUNT(lists); i++)
        for (const tj_operand *operand = lists[i]; operand->name; operand++)
            if (operand->column == column && !operand->constant && strcmp(operand->name, "bias") != 0)
                return operand->name;
    return column == TJ_COLUMN_ACC ? "acc_type" : "type";
}

static void print_row(FILE *out, tj_arena *arena, const tj_op_def *def, size_t row)
{
    unsigned set = 0;
    tj_type_set existing = 0;
    for (size_t i = 0; i < TJ_COUNT(versions); i++)
        if (tj_row_applies(def, row, versions[i])) {
            set |= 1U << i;
            existing |= tj_version_types(versions[i]);
        }
    if (!set)
        return;
    const tj_type_set *columns = def->rows[row].columns;
    fprintf(out, "| %s | %s", def->name, columns[0] ? "" : "any");
    for (tj_column column = TJ_COLUMN_A; column <= TJ_COLUMN_ACC; column++)
        if (columns[column - 1])
            fprintf(out, "%s%s: %s", column == TJ_COLUMN_A ? "" : "; ", column_name(def->signature, column),
                    tj_type_set_text(arena, columns[column - 1] & existing));
    fputs(" | ", out);
    print_versions(out, arena, set);
    print_needs(out, def->rows[row].needs);
}

char *tj_support_table(void)
{
    char *text = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return nullptr;
    tj_arena arena = {};
    fputs(introduction, out);
    for (int type = 0; type <= TJ_TYPE_COUNT; type++)
        print_type(out, &arena, type);
    fputs("\nA row that names no profile runs in either.\n\n"
          "| Operator | Types | Versions | Needs |\n|---|---|---|---|\n",
          out);
    for (int code = 0; code < TJ_OP_COUNT; code++)
        for (size_t row = 0; row < tj_op_defs[code].row_count; row++)
            print_row(out, &arena, &tj_op_defs[code], row);
    tj_arena_free(&arena);
    if (fclose(out) == 0)
        return text;
    free(text);
    return nullptr;
}
