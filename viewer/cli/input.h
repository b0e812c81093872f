/*
 * Opens a command's TRACE argument for reading, with the common options. Journals and packs are
 * merged first, as trace/folder/input.h describes.
 */
#ifndef MPITRACE_CLI_INPUT_H
#define MPITRACE_CLI_INPUT_H

#include "trace/folder/input.h"
#include "viewer/cli/cli.h"

struct cli_input {
    struct read_request request;
    struct trace_input files;
};

/*
 * Collective, with an agreed status. After a failure there is nothing to close. From here on,
 * interrupts are caught.
 */
trace_status cli_input_open(const char *trace, const struct cli_options *options,
                            const struct team *team, struct cli_input *input);

/* Collective. Call it when the trace has been read: it may remove the files. */
void cli_input_close(struct cli_input *input);

#endif
