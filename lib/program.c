#include "lib/program.h"
#include <stdlib.h>

tj_status tj_program_link(tj_program *program, bool symbols, tj_diag *diag)
{
    if (program->object_count)
        TJ_TRY(tj_engine_new(program->objects, program->object_count, symbols, &program->engine, diag));
    for (size_t i = 0; i < program->instruction_count; i++) {
        tj_instruction *instruction = &program->instructions[i];
        if (instruction->kind == TJ_STEP_KERNEL)
            TJ_TRY(tj_engine_find(program->engine, instruction->about.name, &instruction->function, diag));
    }
    return TJ_OK;
}

void tj_program_free(tj_program *program)
{
    if (!program)
        return;
    tj_engine_free(program->engine);
    tj_pages_free(&program->constants);
    tj_arena_free(&program->arena);
    free(program);
}

size_t tj_program_count(const tj_program *program, tj_role role)
{
    return (unsigned)role <= TJ_VARIABLE ? program->port_counts[role] : 0;
}

tj_tensor_info tj_program_tensor(const tj_program *program, tj_role role, size_t index)
{
    return index < tj_program_count(program, role) ? program->ports[role][index] : (tj_tensor_info){};
}

int tj_program_threads(const tj_program *program)
{
    return program->threads;
}
