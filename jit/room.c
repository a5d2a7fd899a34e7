/* LLVM ends the process when an allocation fails, so it is given only work for which there is room. */
#include "jit/jit.h"

/* In bytes, and somewhat above the most seen: a chain of 40 integer divisions takes 3 KB a node in LLVM, and
 * emulated fp8 or integer code for SSE2 up to 300 bytes a node in each of an object's three copies. */
constexpr int WORKING_PER_NODE = 4 << 10;
constexpr int KEPT_PER_NODE = 1 << 10;
constexpr int PER_MODULE = 8 << 20;
constexpr int NODES_FOR_LOOPS = 16;
constexpr int NODES_FOR_CONTRACTION = 112;

static size_t nodes_of(tj_unit *const *units, size_t count)
{
    size_t nodes = 0;
    for (size_t i = 0; i < count; i++) {
        const tj_kernel *k = units[i]->step->kernel;
        nodes += k->node_count + k->store_count + k->check_count +
                 (k->contraction ? NODES_FOR_CONTRACTION : NODES_FOR_LOOPS);
    }
    return nodes;
}

size_t tj_module_room(tj_unit *const *units, size_t count)
{
    return PER_MODULE + WORKING_PER_NODE * nodes_of(units, count);
}

tj_status tj_check_room(const tj_units *units, size_t working, tj_diag *diag)
{
    size_t needed = working + KEPT_PER_NODE * nodes_of(units->all, units->count), left = tj_memory_left();
    if (needed <= left)
        return TJ_OK;
    return tj_cannot_run(
        diag,
        "generating code for %zu kernels may need %zu MB of memory, and this process has %zu MB "
        "left before its limit",
        units->count, needed >> 20, left >> 20);
}
