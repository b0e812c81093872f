/* Which figures of a trace with totalled stretches are estimates, and which it cannot give. */
#ifndef MPITRACE_SECTIONS_ESTIMATES_H
#define MPITRACE_SECTIONS_ESTIMATES_H

#include "viewer/sections/report.h"

/* Its context is the report. */
column_judge estimates_judge_column;

#endif
