/* Every tensor of the source graph. These need a job that ran with keep_intermediates. */
#ifndef COMMAND_INTERMEDIATES_H
#define COMMAND_INTERMEDIATES_H

#include "job.h"

tj_status add_intermediates(job *self, batch *files, const char *folder);
/* Names the first operator whose result differs from its file in `folder`, and sets `*differs`. */
tj_status compare_intermediates(job *self, const char *folder, bool *differs);

#endif
