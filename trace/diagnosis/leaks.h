/* A leak of MPI's objects in plain words, for a finding and for a job that died of it. */
#ifndef MPITRACE_DIAGNOSIS_LEAKS_H
#define MPITRACE_DIAGNOSIS_LEAKS_H

#include "trace/analysis/results.h"
#include "trace/diagnosis/words.h"

/* "2,046 communicators" */
struct words leak_count_words(const struct leak *leak);

/* Sentences that say where they were made, and what to do. To be freed; NULL without memory. */
char *leak_advice(const struct model *model, const struct leak *leak);

#endif
