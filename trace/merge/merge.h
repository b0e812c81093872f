/*
 * The merger turns a run's journals into DIR/trace.otf2. It has two drivers, which run the same
 * code: the ranks of the job in MPI_Finalize, and a command afterwards.
 */
#ifndef MPITRACE_MERGE_MERGE_H
#define MPITRACE_MERGE_MERGE_H

#include "trace/team/team.h"

#define MERGE_ANCHOR "trace.otf2"

/*
 * Collective over the job's ranks, each of which has closed its journal in `directory` or failed to
 * create one. Stays within a rank's memory bound, and starts no thread. The status is agreed. On
 * failure the journals are kept, and trace_error() says why: for example that the folder is local
 * to each node.
 */
trace_status merge_in_job(const struct team *job, const char *directory);

#endif
