/* An image is the program's structures as they lie in memory, each followed by what it points to. One walk
 * both writes it and reads it, so the two cannot disagree. The reader trusts it: it has been checksummed. */
#include "lib/cache/cache.h"
#include <string.h>

/* Either is null. */
typedef struct walk {
    FILE *out;
    char *in;
} walk;

/* `field` is the address of a pointer. In an image, its old value says only whether it is null. */
static void follow(walk *w, const void *field, size_t size)
{
    static const char zeros[alignof(int64_t)];
    const void *target;
    memcpy((void *)&target, field, sizeof target);
    if (!target)
        return;
    size_t padding = -size % sizeof zeros;
    if (w->out) {
        fwrite(target, 1, size, w->out);
        fwrite(zeros, 1, padding, w->out);
        return;
    }
    memcpy((void *)field, (const void *)&w->in, sizeof w->in);
    w->in += size + padding;
}
#define FOLLOW(w, pointer, count) follow(w, (const void *)&(pointer), (count) * sizeof *(pointer))

static void follow_text(walk *w, const char *const *text)
{
    if (*text)
        FOLLOW(w, *text, strlen(w->out ? *text : w->in) + 1);
}

static void follow_origin(walk *w, const tj_origin *origin)
{
    follow_text(w, &origin->name);
    follow_text(w, &origin->block);
    follow_text(w, &origin->tensor);
    follow_text(w, &origin->location);
}

static void follow_infos(walk *w, const tj_tensor_info *const *infos, size_t count)
{
    FOLLOW(w, *infos, count);
    for (size_t i = 0; i < count; i++)
        follow_text(w, &(*infos)[i].name);
}

static void follow_custom(walk *w, const tj_custom *custom)
{
    const tj_custom_call *call = &custom->call;
    follow_origin(w, &custom->origin);
    follow_text(w, &call->domain);
    follow_text(w, &call->name);
    follow(w, (const void *)&call->attributes, call->attributes_size);
    follow_infos(w, &call->input_info, call->input_count);
    follow_infos(w, &call->output_info, call->output_count);
}

static void follow_instruction(walk *w, tj_instruction *instruction)
{
    follow_text(w, &instruction->about.name);
    follow_text(w, &instruction->about.operators);
    follow_text(w, &instruction->about.method);
    FOLLOW(w, instruction->complaints, instruction->complaint_count);
    for (size_t i = 0; i < instruction->complaint_count; i++) {
        follow_origin(w, &instruction->complaints[i].origin);
        follow_text(w, &instruction->complaints[i].rule);
        follow_text(w, &instruction->complaints[i].text);
    }
    FOLLOW(w, instruction->custom, 1);
    if (instruction->custom)
        follow_custom(w, instruction->custom);
}

static void follow_program(walk *w, tj_program *p)
{
    for (tj_role role = TJ_INPUT; role <= TJ_VARIABLE; role++)
        follow_infos(w, (const tj_tensor_info *const *)&p->ports[role], p->port_counts[role]);
    FOLLOW(w, p->variables, p->port_counts[TJ_VARIABLE]);
    for (size_t i = 0; i < p->port_counts[TJ_VARIABLE]; i++)
        follow(w, (const void *)&p->variables[i].initial, p->ports[TJ_VARIABLE][i].size);
    FOLLOW(w, p->instructions, p->instruction_count);
    for (size_t i = 0; i < p->instruction_count; i++)
        follow_instruction(w, &p->instructions[i]);
    FOLLOW(w, p->addresses, p->address_count);
    for (tj_space space = TJ_SPACE_WORKING; space < TJ_SPACE_INPUT; space++)
        FOLLOW(w, p->guards[space].at, p->guards[space].count);
    FOLLOW(w, p->objects, p->object_count);
    for (size_t i = 0; i < p->object_count; i++)
        FOLLOW(w, p->objects[i].bytes, p->objects[i].size);
}

void tj_image_write(tj_program *program, FILE *stream)
{
    fwrite(program, sizeof *program, 1, stream);
    follow_program(&(walk){.out = stream}, program);
}

void tj_image_read(char *image, tj_program *program)
{
    tj_program *stored = (tj_program *)image;
    follow_program(&(walk){.in = image + sizeof *stored}, stored);
    stored->arena = program->arena;
    stored->constants = program->constants;
    stored->engine = nullptr;
    *program = *stored;
}
