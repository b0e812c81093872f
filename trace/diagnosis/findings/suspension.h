/*
 * Time in which whole processes stood still, as after SIGSTOP or `scontrol suspend`. It shows as a
 * gap in the readings of the tracer's own thread. A file system that stalls that thread and the
 * program alike looks the same, so the findings about time outside MPI are left as they are.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_SUSPENSION_H
#define MPITRACE_DIAGNOSIS_FINDINGS_SUSPENSION_H

#include "trace/diagnosis/words.h"
#include "trace/model/model.h"

struct diagnosis;

/* Takes the part that lies in MPI from the transfer. The verdict is empty unless it matters. */
trace_status suspension_take(struct diagnosis *diagnosis, struct words *verdict);

#endif
