#include "viewer/cli/input.h"

#include "trace/base/spill/spill.h"
#include "viewer/cli/interrupts.h"
#include "viewer/cli/memory_cap.h"

trace_status cli_input_open(const char *trace, const struct cli_options *options,
                            const struct team *team, struct cli_input *input)
{
    memory_cap_start(options->memory, team);
    unsigned threads = spill_threads(options->threads ? options->threads : workers_available());
    struct merge_driver driver = {team, threads, .only_reads = true};
    if (!options->is_one_of_many)
        driver = (struct merge_driver){team, threads, cli_progress, cli_note, false};
    interrupts_catch();
    spill_pause();
    trace_status status = input_resolve(trace, &driver, &input->files);
    spill_resume();
    TRACE_TRY(status);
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
