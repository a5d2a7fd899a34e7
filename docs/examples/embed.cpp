// embed.c in C++, with the handles in smart pointers.
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <tosa_jit.h>

template <typename T> using owned = std::unique_ptr<T, void (*)(T *)>;

int main(int argc, char **argv)
try {
    owned<tj_diag> diag(tj_diag_new(), tj_diag_free);
    auto check = [&](tj_status status) {
        if (status != TJ_OK)
            throw std::runtime_error(tj_diag_text(diag.get()));
    };
    tj_graph *graph;
    check(tj_graph_load_file(argc > 1 ? argv[1] : "edges/graph.json", &graph, diag.get()));
    owned<tj_graph> graph_owner(graph, tj_graph_free);
    tj_program *program;
    check(tj_compile(graph, nullptr, &program, diag.get()));
    owned<tj_program> program_owner(program, tj_program_free);
    tj_context *context;
    check(tj_context_new(program, &context, diag.get()));
    owned<tj_context> context_owner(context, tj_context_free);

    int8_t image[36] = {}, edges[16];
    for (int i = 6; i < 30; i++)
        image[i] = i % 6 < 3 ? 0 : 100;
    const void *inputs[] = {image};
    void *outputs[] = {edges};
    check(tj_run(context, inputs, outputs, diag.get()));
    std::printf("edges: %d %d %d %d\n", edges[0], edges[1], edges[2], edges[3]);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
