/* Guessing what a misspelt name was meant to be. */
#include "ir/base.h"
#include <string.h>

constexpr int LONGEST = 128;

static char folded(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c == '-' ? '_' : c;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours, whatever the case. */
static int64_t distance(const char *a, int64_t a_length, const char *b, int64_t b_length)
{
    int64_t rows[3][LONGEST + 1] = {};
    for (int64_t i = 0; i <= a_length; i++)
        for (int64_t j = 0; j <= b_length; j++) {
            int64_t *row = rows[i % 3], *above = rows[(i + 2) % 3], best = i + j;
            if (i && j)
                best = tj_min(tj_min(above[j], row[j - 1]) + 1,
                              above[j - 1] + (folded(a[i - 1]) != folded(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = tj_min(best, rows[(i + 1) % 3][j - 2] + 1);
            row[j] = best;
        }
    return rows[a_length % 3][b_length];
}

const char *tj_text_nearest(const char *word, tj_strings candidates)
{
    int64_t length = (int64_t)strlen(word), least = tj_clamp(length / 3, 1, 3) + 1;
    const char *nearest = nullptr;
    for (size_t i = 0; i < candidates.count; i++) {
        const char *candidate = candidates.at[i];
        if (strcmp(word, candidate) == 0)
            return candidate;
        int64_t other = (int64_t)strlen(candidate);
        int64_t edits =
            length <= LONGEST && other <= LONGEST ? distance(word, length, candidate, other) : least;
        if (edits < least && edits < length) {
            least = edits;
            nearest = candidate;
        }
    }
    return nearest;
}
