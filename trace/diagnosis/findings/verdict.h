/*
 * The verdict stands above the findings: that the run is healthy, why not to say so, or what the
 * findings leave out. It comes from one ordered list of rules in verdict.c.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_VERDICT_H
#define MPITRACE_DIAGNOSIS_FINDINGS_VERDICT_H

#include "trace/diagnosis/words.h"

struct diagnosis;

/* Once the findings and the doubt about the clocks are known. It may be empty. */
struct words verdict_of(const struct diagnosis *diagnosis);

#endif
