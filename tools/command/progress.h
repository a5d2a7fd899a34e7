/* One line on standard error that is rewritten in place. Only a terminal sees it. */
#ifndef COMMAND_PROGRESS_H
#define COMMAND_PROGRESS_H

#include "text.h"

typedef struct progress {
    bool on_terminal, showing;
    double next_update;
} progress;

/* Nothing shows at first, so quick work stays silent. */
progress progress_start(void);
PRINTF(2) void progress_show(progress *self, const char *format, ...);
/* Call before printing anything else. */
void progress_clear(progress *self);

#endif
