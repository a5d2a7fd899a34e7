/* any_batch GRAPH SIZE: runs a graph whose first axis is open, from standard input to standard output. */
#include <stdio.h>
#include <stdlib.h>
#include <tosa_jit.h>

static bool run(tj_program *program, tj_diag *diag)
{
    size_t input_size = tj_program_tensor(program, TJ_INPUT, 0).size,
           output_size = tj_program_tensor(program, TJ_OUTPUT, 0).size;
    void *input = malloc(input_size), *output = malloc(output_size);
    tj_context *context = nullptr;
    bool done = input && output && fread(input, input_size, 1, stdin) &&
                tj_context_new(program, &context, diag) == TJ_OK &&
                tj_run(context, (const void *[]){input}, (void *[]){output}, diag) == TJ_OK &&
                fwrite(output, output_size, 1, stdout);
    tj_context_free(context);
    free(input);
    free(output);
    return done;
}

int main(int count, char **arguments)
{
    tj_diag *diag = tj_diag_new();
    tj_graph *graph = nullptr;
    tj_program *program = nullptr;
    bool done = count == 3 && tj_graph_load_file(arguments[1], &graph, diag) == TJ_OK;
    if (done) {
        tj_shape shape = tj_graph_tensor(graph, TJ_INPUT, 0).shape;
        shape.dims[0] = strtol(arguments[2], nullptr, 10);
        done = tj_graph_set_input_shape(graph, 0, &shape, diag) == TJ_OK &&
               tj_compile(graph, nullptr, &program, diag) == TJ_OK && run(program, diag);
    }
    fputs(tj_diag_text(diag), stderr);
    tj_program_free(program);
    tj_graph_free(graph);
    tj_diag_free(diag);
    return !done;
}
