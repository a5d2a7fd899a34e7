#include "tosa_jit.h"

const char *tj_version(void)
{
    return TJ_VERSION;
}
