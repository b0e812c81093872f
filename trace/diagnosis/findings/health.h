/* A run without findings is called healthy only if nothing else in its report says otherwise. */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_HEALTH_H
#define MPITRACE_DIAGNOSIS_FINDINGS_HEALTH_H

#include "trace/diagnosis/words.h"

struct diagnosis;

/* For a run whose efficiency is high enough. `who_works` is such as "its ranks compute". */
struct words health_verdict(const struct diagnosis *diagnosis, const char *who_works,
                            double efficiency);

/* " The largest losses are transfer (9%) and load imbalance (8%).", or nothing. */
struct words health_losses_words(const struct diagnosis *diagnosis);

/* That tracing takes a good part of the run, and so of what findings cost. Else empty. */
struct words health_tracer_words(const struct diagnosis *diagnosis);

/* That converting text, which only samples would show, could outweigh the findings. Else empty. */
struct words health_text_words(const struct diagnosis *diagnosis);

#endif
