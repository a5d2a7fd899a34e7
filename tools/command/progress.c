#include "progress.h"
#include "watch.h"
#include <stdarg.h>
#include <unistd.h>

constexpr double interval_seconds = 0.1;

progress progress_start(void)
{
    return (progress){.on_terminal = isatty(STDERR_FILENO), .next_update = seconds_now() + interval_seconds};
}

void progress_show(progress *self, const char *format, ...)
{
    if (!self->on_terminal || seconds_now() < self->next_update)
        return;
    progress_clear(self);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    self->showing = true;
    self->next_update = seconds_now() + interval_seconds;
}

void progress_clear(progress *self)
{
    if (self->showing)
        fputs("\r\033[K", stderr);
    self->showing = false;
}
