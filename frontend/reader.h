/* JSON and flatbuffers are two spellings of one tree. A reader walks either, by the schema.
 *
 * A failure is sticky: it is reported once, with its path in the tree, and from then on everything reads
 * as absent. So the decoder need only look at `failed` before it relies on something. */
#ifndef TJ_FRONTEND_READER_H
#define TJ_FRONTEND_READER_H

#include "frontend/json.h"
#include "frontend/schema.h"

/* A field of a table or an item of a list. An absent one is all zero but for its path. */
typedef struct tj_node {
    const void *at; /* a cJSON item, or the place in a flatbuffer that holds the value or its offset */
    const struct tj_node *parent;
    const char *name; /* null for an item */
    size_t index;
    union { /* by the field's wire type */
        tj_ints ints;
        tj_bytes bytes;
        int64_t integer;
        double real;
        const char *string;
    };
} tj_node;

typedef struct tj_record {
    tj_node fields[TJ_F_COUNT];
} tj_record;

typedef struct tj_reader tj_reader;

/* Each is given a node that is present. */
typedef struct tj_spelling {
    /* Finds the table's fields, in its order, and refuses any other. */
    void (*fields)(tj_reader *r, const tj_node *node, const tj_table *table, const void **found);
    /* A list's length and first item, and the item after another. */
    size_t (*list)(tj_reader *r, const tj_node *node, tj_wire item, const void **first);
    const void *(*next)(const void *item, tj_wire wire);
    int64_t (*integer)(tj_reader *r, const tj_node *node, tj_wire wire, const tj_enum *names);
    double (*real)(tj_reader *r, const tj_node *node);
    tj_bytes (*string)(tj_reader *r, const tj_node *node);
    /* These last as long as the graph. */
    tj_bytes (*bytes)(tj_reader *r, const tj_node *node);
} tj_spelling;

struct tj_reader {
    const tj_spelling *spelling;
    tj_bytes file; /* a flatbuffer */
    tj_json_blobs blobs;
    tj_arena *arena; /* the graph's */
    tj_diag *diag;
    int version; /* a guess, until the file's own has been read */
    size_t work; /* bytes left to decode; parts of a flatbuffer can be shared without end */
    bool failed;
};

/* Each completes a reader that has its arena and diag, and gives the root. The caller owns `tree`. */
tj_node tj_reader_for_json(tj_reader *r, const cJSON *tree);
tj_node tj_reader_for_flatbuffer(tj_reader *r, tj_bytes file);

/* `node` may be null. */
TJ_PRINTF(3) void tj_reader_fail(tj_reader *r, const tj_node *node, const char *format, ...);
/* Returns false, having failed, if the file is too small to account for so much. */
bool tj_reader_spend(tj_reader *r, size_t bytes);

/* Reads every field but the nested ones. */
void tj_read_table(tj_reader *r, const tj_node *node, const tj_table *table, tj_record *record);
/* A copy in the graph's arena. */
const char *tj_read_string(tj_reader *r, const tj_node *node);
/* The float that a list of four bytes holds. */
double tj_read_boxed_float(tj_reader *r, const tj_node *node);
size_t tj_wire_size(tj_wire wire);

/* for (tj_items list = tj_items_of(r, node, wire); tj_next_item(r, &list);) visits each list.item. */
typedef struct tj_items {
    tj_node item;
    tj_wire wire;
    size_t count, seen;
} tj_items;

tj_items tj_items_of(tj_reader *r, const tj_node *node, tj_wire wire);
bool tj_next_item(tj_reader *r, tj_items *list);

#endif
