/* Loads, compiles and runs edges/graph.json, whose path is the argument. */
#include <stdio.h>
#include <tosa_jit.h>

int main(int argc, char **argv)
{
    int8_t image[6][6] = {{0}}, edges[4][4];
    for (int y = 1; y < 5; y++)
        image[y][3] = image[y][4] = image[y][5] = 100;

    tj_diag *diag = tj_diag_new();
    tj_graph *graph = NULL;
    tj_program *program = NULL;
    tj_context *context = NULL;
    tj_status status = tj_graph_load_file(argc > 1 ? argv[1] : "edges/graph.json", &graph, diag);
    if (status == TJ_OK)
        status = tj_compile(graph, NULL, &program, diag);
    if (status == TJ_OK)
        status = tj_context_new(program, &context, diag);
    if (status == TJ_OK)
        status = tj_run(context, (const void *[]){image}, (void *[]){edges}, diag);

    if (status == TJ_OK)
        printf("%s: %d %d %d %d\n", tj_program_tensor(program, TJ_OUTPUT, 0).name, edges[0][0], edges[0][1],
               edges[0][2], edges[0][3]);
    else
        fprintf(stderr, "%s\n", tj_diag_text(diag));

    tj_context_free(context);
    tj_program_free(program);
    tj_graph_free(graph);
    tj_diag_free(diag);
    return status;
}
