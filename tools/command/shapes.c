/* Shapes that a graph leaves open: --shape gives them, or else the inputs' files do. */
#include "job.h"
#include <stdlib.h>
#include <string.h>

static bool is_open(const job *self, size_t index)
{
    tj_tensor_info info = tj_graph_tensor(self->graph, TJ_INPUT, index);
    bool open = info.shape.rank == 0 && info.size == 0;
    for (int axis = 0; axis < info.shape.rank; axis++)
        open |= info.shape.dims[axis] == -1;
    return open;
}

bool job_has_open_shapes(const job *self)
{
    for (size_t i = 0; i < tj_graph_count(self->graph, TJ_INPUT); i++)
        if (is_open(self, i))
            return true;
    return false;
}

/* Such as 1x224x224x3; nothing at all is rank 0. */
static bool parse_shape(const char *at, tj_shape *shape)
{
    for (shape->rank = 0; *at; shape->rank++) {
        at += shape->rank && strchr("x,", *at);
        if (shape->rank == TJ_MAX_RANK || *at < '0' || *at > '9')
            return false;
        char *end = nullptr;
        shape->dims[shape->rank] = strtoll(at, &end, 10);
        at = end;
    }
    return true;
}

static tj_status set_shape(job *self, const char *source, size_t index, const tj_shape *shape)
{
    return job_report(self, source, tj_graph_set_input_shape(self->graph, index, shape, self->diag));
}

/* NAME= may be left out if the graph has one input. */
static tj_status apply_argument(job *self, const char *argument)
{
    const char *sign = strrchr(argument, '=');
    tj_shape shape;
    if (!parse_shape(sign ? sign + 1 : argument, &shape) ||
        (!sign && tj_graph_count(self->graph, TJ_INPUT) != 1))
        return FAIL(self->log, "--shape", "'%s' is not of the form NAME=1x224x224x3", argument);
    size_t index = 0;
    if (sign)
        TRY(job_find(self, TJ_INPUT, text(&self->memory, "%.*s", (int)(sign - argument), argument), &index));
    return set_shape(self, self->graph_path, index, &shape);
}

tj_status job_set_shapes(job *self)
{
    for (size_t i = 0; i < self->options->shapes.count; i++)
        TRY(apply_argument(self, self->options->shapes.at[i]));
    if (!self->input_files && job_has_open_shapes(self))
        TRY(job_bind_arguments(self, (tj_strings){}));
    for (size_t i = 0; i < tj_graph_count(self->graph, TJ_INPUT); i++) {
        if (!is_open(self, i))
            continue;
        const char *path = self->input_files ? self->input_files[i] : nullptr;
        tj_tensor_info info = tj_graph_tensor(self->graph, TJ_INPUT, i);
        if (!path)
            return FAIL(self->log, self->graph_path,
                        "the shape of input %s is open; give its file, or --shape %s=...", info.name,
                        info.name);
        TRY(job_report(self, path, tj_tensor_read_shape(path, &info.shape, self->diag)));
        TRY(set_shape(self, path, i, &info.shape));
    }
    return TJ_OK;
}
