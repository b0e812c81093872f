/* What the launcher and the tracer both know about how the process was started. */
#ifndef MPITRACE_LAUNCHER_LAUNCH_H
#define MPITRACE_LAUNCHER_LAUNCH_H

#include <stdbool.h>
#include <sys/un.h>

/* Names the abstract socket on which the launcher's watcher learns that MPI was called. */
#define LAUNCH_WATCHER_VARIABLE "MPITRACE_WATCHER"

/* Set where `mpitrace` gave a rank the preload, so that the job's launcher knows nothing of it. */
#define LAUNCH_RANK_ONLY_VARIABLE "MPITRACE_PRELOADED_IN_RANK"

/* The name of the variable in which the job's launcher gave this process its rank, or NULL. */
const char *launch_rank_variable(void);

/* Whether this is rank 0, or no rank of a job, as far as the environment tells before MPI_Init. */
bool launch_is_first_rank(void);

struct sockaddr_un launch_watcher_address(const char *name);

/* A process that has the front but no back end maps a file of this name, for other ranks to see. */
#define LAUNCH_UNTRACED_MARK "mpitrace-untraced"
void launch_mark_untraced(void);

/* Tells the watcher, if there is one. */
void launch_report_mpi_use(void);

/* Whether MPITRACE_ANNOTATIONS is not off. It is needed before the back end reads the settings. */
bool launch_wants_annotations(void);

/* Whether the job goes to MPITRACE_STORE, and so prints nothing. It is needed as early. */
bool launch_uses_store(void);

/* NVTX loads the library that this names. Ours lies beside the front. */
#define LAUNCH_NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define LAUNCH_ANNOTATIONS_LIBRARY "libmpitrace-annotations.so"

#endif
