/* The public functions on test cases. */
#include "frontend/descriptor.h"
#include <string.h>
#include <sys/stat.h>

typedef struct owned_case {
    tj_case test; /* first, so that one pointer serves for both */
    tj_arena arena;
} owned_case;

/* Leaves `tosa_file` null if the file turns out to be something else. */
static tj_status read_case(owned_case *self, const char *path, bool is_folder, tj_diag *diag)
{
    tj_case *test = &self->test;
    const char *inside = path[strlen(path) - 1] == '/' ? "desc.json" : "/desc.json";
    test->path = tj_format(&self->arena, "%s%s", path, is_folder ? inside : "");
    size_t folder_length = (size_t)(basename(test->path) - test->path);
    test->folder = folder_length ? tj_arena_string(&self->arena, test->path, folder_length) : ".";
    struct stat status;
    if (stat(test->path, &status) != 0)
        return tj_cannot_run(diag, "this folder has no desc.json, so it is not a case");
    tj_file file;
    TJ_TRY(tj_file_open(test->path, &file, diag));
    bool is_case = is_folder || tj_descriptor_is_likely(&file);
    tj_status result = is_case ? tj_descriptor_parse(&self->arena, &file, test, diag) : TJ_OK;
    tj_file_close(&file);
    return result;
}

tj_status tj_case_load(const char *path, tj_case **test, tj_diag *diag)
{
    *test = nullptr;
    struct stat status;
    /* A pipe can be read only once, and has no folder for a case's other files. */
    if (stat(path, &status) != 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return TJ_OK;
    tj_arena arena = {};
    owned_case *self = TJ_NEW(&arena, owned_case, 1);
    self->arena = arena;
    tj_status result = read_case(self, path, S_ISDIR(status.st_mode), diag);
    if (result == TJ_OK && self->test.tosa_file)
        *test = &self->test;
    else
        tj_case_free(&self->test);
    return result;
}

void tj_case_free(tj_case *test)
{
    if (!test)
        return;
    tj_arena arena = ((owned_case *)test)->arena;
    tj_arena_free(&arena);
}
