/* tosa-jit operators */
#include "options.h"

static int list_operators(pool *memory, const void *)
{
    fputs(pool_keep(memory, tj_support_table()), stdout);
    return TJ_OK;
}

const command operators_command = {.name = "operators",
                                   .arguments = "",
                                   .summary = "List every operator with its types and TOSA versions.",
                                   .examples = "  tosa-jit operators | grep CONV2D\n",
                                   .flags = (const flag[]){{0}},
                                   .defaults = &(const common){.help = false},
                                   .size = sizeof(common),
                                   .main = list_operators};
