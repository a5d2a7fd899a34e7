#include "lib/pages.h"
#include "ir/plan/plan.h"
#include <sys/mman.h>

/* Huge pages spare the TLB, fault in faster, and spread evenly over the cache's sets. */
constexpr int HUGE_PAGE = 2 << 20;
constexpr int WORTH_HUGE = 256 << 10;

tj_status tj_pages_new(tj_pages *pages, size_t size, const char *what, tj_diag *diag)
{
    *pages = (tj_pages){};
    if (!size)
        return TJ_OK;
    size_t alignment = size >= WORTH_HUGE ? HUGE_PAGE : 1;
    size_t used = (size_t)tj_round_up((int64_t)size, (int64_t)alignment), mapped = used + alignment - 1;
    char *mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return tj_cannot_run(diag, "there is not enough memory for %zu bytes of %s", size, what);
    size_t to_aligned = -(uintptr_t)mapping & (alignment - 1);
    *pages = (tj_pages){.bytes = mapping + to_aligned, .mapping = mapping, .mapped = mapped};
    if (alignment == HUGE_PAGE)
        madvise(pages->bytes, used, MADV_HUGEPAGE);
    return TJ_OK;
}

void tj_pages_free(tj_pages *pages)
{
    if (pages->mapping)
        munmap(pages->mapping, pages->mapped);
    *pages = (tj_pages){};
}

tj_status tj_pages_guard(const tj_pages *pages, tj_offsets guards, tj_diag *diag)
{
    for (size_t i = 0; i < guards.count; i++)
        if (mprotect(pages->bytes + guards.at[i], TJ_GUARD_BYTES, PROT_NONE) != 0)
            return tj_cannot_run(diag, "the system allows no more guard pages");
    return TJ_OK;
}
