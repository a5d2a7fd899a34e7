#include "output.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct pending_file {
    const char *path;
    const char *temporary; /* null for a device or a pipe, which is written directly */
    FILE *stream;
} pending_file;

static tj_status cannot_write(const char *path)
{
    return FAIL(stderr, path, "cannot write: %s", strerror(errno));
}

static tj_status close_last(batch *self)
{
    pending_file *file = self->files.count ? &self->files.at[self->files.count - 1] : nullptr;
    if (!file || !file->stream)
        return TJ_OK;
    bool failed = ferror(file->stream);
    failed |= fclose(file->stream) != 0;
    file->stream = nullptr;
    return failed ? cannot_write(file->path) : TJ_OK;
}

static tj_status make_folders(batch *self, const char *path)
{
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = text(self->memory, "%.*s", (int)(slash - path), path);
        if (mkdir(folder, 0777) == 0)
            PUSH(self->memory, self->folders, folder);
        else if (errno != EEXIST)
            return FAIL(stderr, folder, "cannot make the folder: %s", strerror(errno));
    }
    return TJ_OK;
}

static tj_status check_not_kept(batch *self, const char *path)
{
    if (!self->kept.order) {
        tj_strings identities = {};
        for (size_t i = 0; i < self->keep.count; i++)
            PUSH(self->memory, identities, file_identity(self->memory, self->keep.at[i]));
        self->kept = catalog_of(self->memory, identities);
    }
    size_t i;
    if (catalog_find(&self->kept, file_identity(self->memory, path), &i))
        return FAIL(stderr, path, "writing here would overwrite %s, an input or an expected result",
                    self->keep.at[i]);
    return TJ_OK;
}

/* /dev/stdout leads to a regular file when output is redirected, yet must not be replaced. */
static bool is_stream(const char *path, const struct stat *target)
{
    return !S_ISREG(target->st_mode) || strncmp(path, "/dev/std", 8) == 0 ||
           strncmp(path, "/dev/fd/", 8) == 0;
}

tj_status batch_open(batch *self, const char *path, FILE **stream)
{
    TRY(close_last(self));
    if (!*path)
        return FAIL(stderr, "tosa-jit", "an output file's name is empty");
    TRY(make_folders(self, path));
    struct stat target;
    bool found = stat(path, &target) == 0;
    if (found && S_ISREG(target.st_mode))
        TRY(check_not_kept(self, path));
    pending_file file = {path};
    if (!found || !is_stream(path, &target))
        file.temporary = text(self->memory, "%.*s.tosa-jit-%d-%zu", (int)(basename(path) - path), path,
                              (int)getpid(), self->files.count);
    *stream = file.stream = file.temporary ? fopen(file.temporary, "wbx") : fopen(path, "ab");
    if (!file.stream)
        return cannot_write(path);
    PUSH(self->memory, self->files, file);
    return TJ_OK;
}

tj_status batch_add_tensor(batch *self, const char *path, const tj_tensor_info *info, const void *buffer,
                           int tosa_version)
{
    FILE *stream;
    TRY(batch_open(self, path, &stream));
    /* A failure stays on the stream, and closing it reports that. */
    tj_status status = tj_tensor_write(stream, info, buffer, tosa_version, nullptr);
    TRY(close_last(self));
    return status;
}

tj_status batch_add_text(batch *self, const char *path, const char *content)
{
    FILE *stream;
    TRY(batch_open(self, path, &stream));
    fputs(content, stream);
    return TJ_OK;
}

tj_status batch_finish(batch *self, tj_status status)
{
    if (close_last(self) != TJ_OK)
        status = TJ_CANNOT_RUN;
    for (size_t i = 0; i < self->files.count; i++) {
        const pending_file *file = &self->files.at[i];
        if (file->temporary && status == TJ_OK && rename(file->temporary, file->path) != 0)
            status = cannot_write(file->path);
        if (file->temporary && status != TJ_OK)
            unlink(file->temporary);
    }
    for (size_t i = self->folders.count; status != TJ_OK && i > 0; i--)
        rmdir(self->folders.at[i - 1]);
    return status;
}

tj_status flush_stdout(void)
{
    return fflush(stdout) != 0 || ferror(stdout) ? cannot_write("standard output") : TJ_OK;
}

void print_json(FILE *stream, cJSON *object)
{
    char *line = must(cJSON_PrintUnformatted(object));
    fprintf(stream, "%s\n", line);
    cJSON_free(line);
    cJSON_Delete(object);
}

void json_add_text(cJSON *object, const char *key, const char *value)
{
    char *safe = value ? must(tj_text_printable(value)) : nullptr;
    cJSON_AddItemToObject(object, key, safe ? cJSON_CreateString(safe) : cJSON_CreateNull());
    free(safe);
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}
