/*
 * A job of --jobs: where it is, and its row, which is all that is kept of its report. Until the job
 * is analysed, its pack's digest may give a row that lacks the finding.
 */
#ifndef MPITRACE_REPORT_JOBS_JOB_H
#define MPITRACE_REPORT_JOBS_JOB_H

#include <sys/types.h>

#include "viewer/cli/cli.h"

enum job_text {
    JOB_USER,
    JOB_PROGRAM,
    JOB_SLURM_JOB,
    JOB_STARTED,
    JOB_FINDING_KIND,
    JOB_FINDING,
    JOB_VERDICT,
    JOB_DIAGNOSIS,
    JOB_ERROR,
    JOB_TEXTS,
};

enum job_state {
    JOB_FINISHED,
    JOB_UNFINISHED,
    JOB_RUNNING,
    JOB_END_UNKNOWN,
    JOB_UNREADABLE,
    JOB_STATES
};

/* It holds no pointer, so that it can be sent and stored. What is unknown is 0, NAN or empty. */
struct job_row {
    uint32_t size; /* with the texts */
    uint32_t state;
    uint32_t ranks, nodes;
    uint32_t threads, cores; /* the most of a rank, and those of all ranks */
    double seconds, efficiency, core_hours, lost_core_hours, finding_seconds;
    char texts[]; /* JOB_TEXTS of them, each ended by a zero byte */
};

struct job {
    char *path;
    uint64_t folder;   /* a hash of the real path of the folder that holds it */
    uint64_t identity; /* changes when its files do */
    uint64_t bytes;
    uid_t owner;
    struct job_row *row; /* NULL until it is known */
    bool is_from_digest;
    double ranked_by; /* the core-hours lost */
};

typedef ARRAY(struct job) job_array;

/* Adds a pack or a run, or all that are below a folder, where it follows no links. */
trace_status jobs_find(const char *path, job_array *jobs);

void jobs_free(job_array *jobs);

/* Sets the row from the job's report, or to why there is none. It changes none of its files. */
trace_status job_analyse(struct job *job, const struct cli_options *options);

/* Sets the row, if the job has a digest. */
trace_status job_read_digest(struct job *job);

trace_status job_set_unreadable(struct job *job, const char *cause);

/* Whether so many bytes are one whole row. */
bool job_row_is_whole(const struct job_row *row, size_t size);

/* NULL if it is unknown. */
const char *job_text(const struct job *job, enum job_text which);

#endif
