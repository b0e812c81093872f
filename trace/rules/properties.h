/*
 * The names under which the tracer and the merger describe a run, and the values that readers
 * interpret. Stored traces hold them, so none may change. docs/otf2.md says what each means.
 */
#ifndef MPITRACE_RULES_PROPERTIES_H
#define MPITRACE_RULES_PROPERTIES_H

/* In OTF2 a property's name starts with this. In a journal and in the model it does not. */
#define PROPERTY_PREFIX "mpitrace::"

/* Of the job. */
#define PROPERTY_COMMAND "command" /* also of a rank whose command differs */
#define PROPERTY_MPI "mpi"
#define PROPERTY_SLURM_JOB "slurm_job"
#define PROPERTY_USER "user"
#define PROPERTY_START_TIME "start_time" /* of MPI_Init's end, in seconds since 1970 */
#define PROPERTY_VERSION "version"
#define PROPERTY_SETTINGS "settings"
#define PROPERTY_CALLERS "callers"
#define PROPERTY_CALL_COST "call_cost_ns"
#define PROPERTY_SAMPLE_PERIOD "sample_period_ns"
#define PROPERTY_IO "io" /* "on" if file I/O outside MPI was recorded */
#define PROPERTY_COMPLETE "complete"
#define PROPERTY_RUNNING "running"
#define PROPERTY_CLOCK_UNCERTAINTY "clock_uncertainty_ns"
#define PROPERTY_CLOCK_MEAN_UNCERTAINTY "clock_mean_uncertainty_ns"
#define PROPERTY_SHIFTED_EVENTS "shifted_events"
#define PROPERTY_LARGEST_SHIFT "largest_shift_ns"
#define PROPERTY_NOTE "note" /* further notes add "::" and something that sets them apart */
#define PROPERTY_CUT PROPERTY_NOTE "::cut"
#define PROPERTY_OTHER_WORLDS PROPERTY_NOTE "::other_worlds"

/* Of a rank. */
#define PROPERTY_END "end"
#define PROPERTY_PROCESS_END "process_end" /* where the end is "stopped": how the process ended */
#define PROPERTY_LAST_SEEN "last_seen_ns"
#define PROPERTY_OPENING "opening" /* the path of an open that had not returned when last seen */
#define PROPERTY_CPUS "cpus"
#define PROPERTY_THREAD_CPUS "thread_cpus::"           /* and a thread's place among the rank's */
#define PROPERTY_OPENMP "openmp"                       /* the runtime that it has loaded */
#define PROPERTY_OPENMP_UNRECORDED "openmp_unrecorded" /* why some of it is not recorded */
#define PROPERTY_IN_TEAMS "in_teams" /* of a cut: when its threads were, in the original */
#define PROPERTY_GPU_RUNTIME "gpu_runtime"
#define PROPERTY_UNRECORDED_CALLS "unrecorded_calls::" /* and a region's id */

/* Of a calling context that is outside the executable or has no source line. */
#define PROPERTY_MODULE "module" /* a script has none */
#define PROPERTY_MODULE_KIND "module_kind"

/* Of a calling context that has no source line. */
#define PROPERTY_OFFSET "offset"
#define PROPERTY_NO_LINE "no_line"

/* Of the anchor file. These have no prefix. */
#define ANCHOR_PROPERTY_JOURNALS "MPITRACE::JOURNALS"
#define ANCHOR_PROPERTY_START_TIME "MPITRACE::START_TIME"
#define ANCHOR_PROPERTY_MISSING_MODULES "MPITRACE::MISSING_MODULES"
#define ANCHOR_PROPERTY_COMMUNICATION_COMPLETE "OTF2::MPI_COMMUNICATION_COMPLETE"
#define ANCHOR_PROPERTIES_THREADS_COMPLETE "OTF2::THREAD_*_COMPLETE" /* for fnmatch() */

/* The values of PROPERTY_NO_LINE. */
#define NO_LINE_NO_DEBUG_INFORMATION "no debug information"
#define NO_LINE_REBUILT "rebuilt"
#define NO_LINE_MISSING "missing"
#define NO_LINE_TAIL_CALL "tail call" /* the function had left the stack by one */

/* The values of PROPERTY_MODULE_KIND. */
enum code_kind {
    MODULE_KIND_UNKNOWN, /* the context lacks the property */
    MODULE_KIND_PROGRAM,
    MODULE_KIND_LIBRARY,
    MODULE_KIND_MPI, /* the MPI, a plug-in or a language binding of it */
    MODULE_KIND_SCRIPT,
    MODULE_KINDS,
};

static const char *const module_kind_names[MODULE_KINDS] = {"", "program", "library", "mpi",
                                                            "script"};

/* The values of PROPERTY_END. The first four are numbered like enum journal_end. */
enum rank_end {
    RANK_FINALIZED,
    RANK_EXITED,
    RANK_ABORTED,
    RANK_STOPPED, /* it stopped recording early */
    RANK_KILLED,
    RANK_RUNNING,
    RANK_MISSING,     /* it has no readable journal */
    RANK_END_UNKNOWN, /* in another tool's trace */
};

static const char *const rank_end_names[RANK_END_UNKNOWN] = {
    "finalized", "exited", "aborted", "stopped", "killed", "running", "missing"};

/* The metrics of a process's resources. */
enum resource {
    RESOURCE_MEMORY,
    RESOURCE_PEAK_MEMORY,
    RESOURCE_CPU_TIME, /* ns; this and the rest accumulate */
    RESOURCE_SWITCHES,
    RESOURCE_BYTES_READ,
    RESOURCE_BYTES_WRITTEN,
    RESOURCE_COUNT,
};

static const char *const resource_names[RESOURCE_COUNT] = {
    "memory", "peak_memory", "cpu_time", "involuntary_switches", "bytes_read", "bytes_written"};

#endif
