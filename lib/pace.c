#include "lib/pace.h"
#include "lib/pool.h"

/* A period starts with a trial of the way in use, and then one of the other. Their first runs are not timed:
 * they wake the workers and move the data. */
constexpr int PERIOD = 512;
constexpr int TRIAL = 8;
constexpr int UNTIMED = 3;

static bool is_timed(const tj_pace *pace)
{
    return pace->runs < 2 * TRIAL && pace->runs % TRIAL >= UNTIMED;
}

void tj_pace_begin(tj_pace *pace)
{
    if (is_timed(pace))
        pace->start = tj_now_ns();
}

void tj_pace_end(tj_pace *pace)
{
    if (is_timed(pace))
        pace->spent[pace->eager] += tj_now_ns() - pace->start;
    pace->runs = (pace->runs + 1) % PERIOD;
    if (pace->runs == TRIAL)
        pace->eager = !pace->eager;
    if (pace->runs == 2 * TRIAL) {
        /* A second core has to earn its keep, by 5%. */
        pace->eager = pace->spent[true] * 21 < pace->spent[false] * 20;
        pace->spent[true] = pace->spent[false] = 0;
    }
}
