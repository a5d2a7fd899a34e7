#include "frontend/file.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A stream may never end, as /dev/zero does not. */
constexpr int FIRST_READ = 1 << 16;
constexpr int MAX_STREAM_SIZE = 1 << 29;

static tj_status read_stream(int descriptor, tj_file *file, tj_diag *diag)
{
    for (size_t capacity = 0;;) {
        if (file->size == capacity) {
            if (capacity == MAX_STREAM_SIZE)
                return tj_cannot_run(diag, "a pipe or device may give at most %d MB; use a file",
                                     MAX_STREAM_SIZE >> 20);
            capacity = capacity ? 2 * capacity : FIRST_READ;
            char *bytes = realloc((void *)file->bytes, capacity);
            if (!bytes)
                return tj_cannot_run(diag, "out of memory");
            file->bytes = bytes;
        }
        ssize_t got = read(descriptor, (char *)file->bytes + file->size, capacity - file->size);
        if (got == 0)
            return TJ_OK;
        if (got > 0)
            file->size += (size_t)got;
        else if (errno != EINTR)
            return tj_cannot_run(diag, "cannot read: %s", strerror(errno));
    }
}

static tj_status read_descriptor(int descriptor, tj_file *file, tj_diag *diag)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return read_stream(descriptor, file, diag);
    void *bytes = mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return tj_cannot_run(diag, "cannot map: %s", strerror(errno));
    *file = (tj_file){bytes, (size_t)status.st_size, true};
    return TJ_OK;
}

tj_status tj_file_open(const char *path, tj_file *file, tj_diag *diag)
{
    *file = (tj_file){};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return tj_cannot_run(diag, "cannot open: %s", strerror(errno));
    tj_status status = read_descriptor(descriptor, file, diag);
    close(descriptor);
    if (status != TJ_OK)
        tj_file_close(file);
    return status;
}

void tj_file_close(tj_file *file)
{
    if (file->mapped)
        munmap((void *)file->bytes, file->size);
    else
        free((void *)file->bytes);
    *file = (tj_file){};
}
