/* What a group of ranks is called, in tables and in sentences. */
#ifndef MPITRACE_DIAGNOSIS_GROUP_NAMES_H
#define MPITRACE_DIAGNOSIS_GROUP_NAMES_H

#include "trace/analysis/results.h"
#include "trace/diagnosis/words.h"

/* Its communicator's name, its program's, its role, or else "group 2" for the second. */
struct words group_name(const struct results *results, const struct group_row *group);

/* "rank 0" or "ranks 1-3" */
struct words group_ranks(const struct results *results, const struct group_row *group);

#endif
