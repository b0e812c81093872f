/* What findings say about the losses of threads. */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_THREAD_WORDS_H
#define MPITRACE_DIAGNOSIS_FINDINGS_THREAD_WORDS_H

#include "trace/diagnosis/findings/diagnosis.h"

/* "in the parallel region at solve.c:31", "at the critical section at ...", "between ... and ..."
 */
struct words thread_loss_where(const struct diagnosis *diagnosis, const struct thread_loss *loss);

/* Appends what the threads do there, as a sentence that starts with `opening`. */
trace_status finding_say_thread_loss(const struct diagnosis *diagnosis, struct finding *finding,
                                     const char *opening, const struct thread_loss *loss);

/* Appends what to do about it. */
trace_status finding_advise_threads(const struct diagnosis *diagnosis, struct finding *finding,
                                    const struct thread_loss *loss);

/* Gives a finding the loss's line and its longest instance. */
void finding_locate_thread_loss(struct finding *finding, const struct model *model,
                                const struct thread_loss *loss);

/*
 * If a finding's ranks compute longer than the others because of their threads, appends why and
 * what to do. `*explained` says whether that leaves no need for other advice.
 */
trace_status finding_explain_lateness(const struct diagnosis *diagnosis, struct finding *finding,
                                      bool *explained);

/*
 * Where that is not so, appends any loss of their threads that would save much, and yet is too
 * small a part of the ranks' mean for a finding of its own.
 */
trace_status finding_add_thread_loss(const struct diagnosis *diagnosis, struct finding *finding);

/* Like finding_explain_lateness(), for the code by which one rank keeps others waiting. */
trace_status finding_explain_delay(const struct diagnosis *diagnosis, struct finding *finding,
                                   const struct delay_row *delay, bool *explained);

#endif
