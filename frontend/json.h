/* JSON as flatc and Python write it and as people save it.
 *
 * Beyond strict JSON: a byte-order mark, lines of other text above the opening brace, comments, trailing
 * commas, single quotes, and bare words. A bare word (a key, an enum, NaN, -Infinity) becomes a string, as
 * does an integer too long for a double; tj_json_number and tj_json_integer read those. */
#ifndef TJ_FRONTEND_JSON_H
#define TJ_FRONTEND_JSON_H

#include "ir/diag.h"
#include <cJSON.h>

typedef struct tj_bytes {
    const unsigned char *at;
    size_t size;
} tj_bytes;

/* Lists of bytes that were kept out of the tree, where a node for each byte would cost 80. */
typedef struct tj_json_blobs {
    tj_arena *arena; /* set by the caller; it will own the bytes */
    tj_bytes *lists;
    size_t count;
} tj_json_blobs;

/* Parses one object; release `*root` with cJSON_Delete. `text` need not be terminated. Unless `blobs` is
 * null, lists of bytes under a key that ends in "data" go there, and tj_json_blob finds them. */
[[nodiscard]] tj_status tj_json_parse(const char *text, size_t size, tj_json_blobs *blobs, cJSON **root,
                                      tj_diag *diag);

/* Whether some line of the text begins an object. */
bool tj_json_is_likely(const char *text, size_t size);

/* Each returns false if the item is something else. */
bool tj_json_number(const cJSON *item, double *value);
bool tj_json_integer(const cJSON *item, int64_t *value);
bool tj_json_blob(const tj_json_blobs *blobs, const cJSON *item, tj_bytes *bytes);

#endif
