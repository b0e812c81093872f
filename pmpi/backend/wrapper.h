/* Everything that a generated wrapper, and so a line of calls.table, may use. */
#ifndef MPITRACE_BACKEND_WRAPPER_H
#define MPITRACE_BACKEND_WRAPPER_H

#include <otf2/OTF2_Definitions.h>

#include "pmpi/job/job.h"
#include "pmpi/job/spawn.h"
#include "pmpi/mpi/completion.h"
#include "pmpi/mpi/constructor.h"
#include "pmpi/mpi/io.h"
#include "pmpi/mpi/p2p.h"
#include "pmpi/mpi/rma.h"
#include "pmpi/mpi/topology.h"
#include "pmpi/record/functions.h"
#include "pmpi/record/recorder.h"

/* The call also ends when an error handler throws a C++ exception through the wrapper. */
#define ENDS_WITH(function) __attribute__((cleanup(function)))

/* A known call path may depend on the caller's frame pointer, and looks for it on the stack. */
#define SAVE_CALLERS_REGISTERS __builtin_unwind_init()

static inline void mpi_call_end(struct mpi_call *call)
{
    call_end(&call->call);
}

/* After a poll has succeeded. Returns whether it found something. */
static inline bool poll_found(struct mpi_call *call, const int *flag)
{
    if (!*flag)
        call->call.outcome = CALL_FOUND_NOTHING;
    return *flag;
}

#endif
