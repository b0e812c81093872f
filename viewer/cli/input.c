#include "viewer/cli/input.h"

#include "viewer/cli/interrupts.h"

trace_status cli_input_open(const char *trace, const struct cli_options *options,
                            const struct team *team, struct cli_input *input)
{
    unsigned threads = options->threads ? options->threads : workers_available();
    struct merge_driver driver = {team, threads, .only_reads = true};
    if (!options->is_one_of_many)
        driver = (struct merge_driver){team, threads, cli_progress, cli_note, false};
    interrupts_catch();
    TRACE_TRY(input_resolve(trace, &driver, &input->files));
    input->request =
        (struct read_request){input->files.anchor, team,          threads,    options->window,
                              driver.progress,     options->code, driver.note};
    return TRACE_OK;
}

void cli_input_close(struct cli_input *input)
{
    input_release(input->request.team, &input->files);
    cli_progress("reading", 1, 1); /* erases the progress from a terminal */
}
