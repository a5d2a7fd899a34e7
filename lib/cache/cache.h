/* Compiled programs on disk. Nothing here can fail: whatever goes wrong, the graph is compiled instead. */
#ifndef TJ_LIB_CACHE_CACHE_H
#define TJ_LIB_CACHE_CACHE_H

#include "lib/digest.h"
#include "lib/program.h"

/* Where one program is, or would be. */
typedef struct tj_cache {
    int folder;    /* a descriptor */
    int64_t limit; /* in bytes */
    tj_digest key;
    char name[2 * sizeof(tj_digest) + 1];
} tj_cache;

/* Needs: a checked graph. False if there is no cache to use; otherwise close it afterwards. */
bool tj_cache_open(tj_cache *cache, const tj_graph *graph, const tj_build *build, tj_pool *pool);
void tj_cache_close(tj_cache *cache);

/* Fills in an empty program, or leaves it empty. It is still to be linked. */
bool tj_cache_load(const tj_cache *cache, tj_pool *pool, tj_program *program);
void tj_cache_store(const tj_cache *cache, tj_pool *pool, tj_program *program);

/* ---- Its parts ---- */

/* A digest of all that shapes the program (key.c). False if this build cannot be told from others. */
bool tj_cache_key(const tj_graph *graph, const tj_build *build, tj_pool *pool, tj_digest *key);

/* A program but for its constants, as bytes that only the same build can read (image.c). */
void tj_image_write(tj_program *program, FILE *stream);
/* The program borrows `image`, and its arena is left alone. */
void tj_image_read(char *image, tj_program *program);

/* Opens the user's cache folder, making it if need be (folder.c). -1 unless only the user can write there. */
int tj_cache_folder(void);
/* Whether only the user can write to a file. Also gives its size. */
bool tj_is_private(int descriptor, int64_t *size);
bool tj_write_all(int descriptor, const void *bytes, size_t size);
/* Counts a new file against the limit, and drops the least recently used ones if it is passed. */
bool tj_cache_make_room(const tj_cache *cache, int64_t bytes);

#endif
