/* job_merge RANKS DIR: merges as MPI_Finalize does, with a thread in the place of each rank. */
#include <stdio.h>
#include <stdlib.h>

#include "trace/folder/merge.h"
#include "trace/team/team_threads.h"

static trace_status merge_as_rank(const struct team *team, void *directory)
{
    return merge_in_job(team, directory);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    trace_status status = team_run_threads(strtoul(argv[1], NULL, 10), merge_as_rank, argv[2]);
    fputs(status == TRACE_OK ? merge_given_up_in_job() : trace_error(), stderr);
    return status != TRACE_OK;
}
