/* Names the function or region in which a finding's ranks compute longer than the others. */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_CULPRIT_H
#define MPITRACE_DIAGNOSIS_FINDINGS_CULPRIT_H

#include "trace/diagnosis/findings/inquiry.h"

/* Appends a sentence if samples or regions explain a good part of the difference. */
trace_status finding_name_culprit(const struct inquiry *inquiry, struct finding *finding);

#endif
