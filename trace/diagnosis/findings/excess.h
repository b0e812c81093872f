/* Names the function or region in which a finding's ranks compute longer than the others. */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_EXCESS_H
#define MPITRACE_DIAGNOSIS_FINDINGS_EXCESS_H

#include "trace/diagnosis/findings/diagnosis.h"

/* Appends a sentence if samples or regions explain a good part of the difference. */
trace_status finding_name_excess(const struct diagnosis *diagnosis, struct finding *finding);

#endif
