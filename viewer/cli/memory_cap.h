/* Puts --memory into effect: see trace/base/spill/spill.h. */
#ifndef MPITRACE_CLI_MEMORY_CAP_H
#define MPITRACE_CLI_MEMORY_CAP_H

#include "trace/team/team.h"

/* 0 stands for what is available. Collective. Only the first call counts. */
void memory_cap_start(uint64_t memory, const struct team *team);

#endif
