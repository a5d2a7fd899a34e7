/* Runs edges/graph.json, which was compiled ahead of time into edges.o and edges.h. */
#include "edges.h"
#include <stdio.h>

int main(void)
{
    int8_t image[6][6] = {{0}}, edges[4][4];
    for (int y = 1; y < 5; y++)
        image[y][3] = image[y][4] = image[y][5] = 100;

    static char memory[EDGES_MEMORY_BYTES(1)];
    tosa_jit_fault fault;
    if (edges_init(memory, 1) != 0) {
        fputs("this CPU cannot run the graph\n", stderr);
        return 1;
    }
    if (edges_run(memory, (const void *[]){image}, (void *[]){edges}, NULL, &fault) != 0) {
        fprintf(stderr, "%s\n", fault.message);
        return 1;
    }
    printf("%s: %d %d %d %d\n", edges_outputs[0].name, edges[0][0], edges[0][1], edges[0][2], edges[0][3]);
    return 0;
}
