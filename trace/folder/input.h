/*
 * Turns a command's TRACE argument into the path of an OTF2 anchor file. TRACE may be:
 *
 *   an anchor file of any name, or a folder that holds one
 *   a folder with journals and no finished archive, which is merged first; if the folder cannot be
 *       written, into a temporary archive
 *   a folder, or its anchor, in which the job gave up detail: the same
 *   the folder of a running job, of which a snapshot is merged into a temporary archive
 *   a pack, which is merged into a temporary archive
 *   the folder of a job in summary mode: the same. Its name and its pack's stand for each other
 *   a folder that holds one such folder or pack, and no trace
 *
 * Temporary archives go under $TMPDIR or, in a team of several, where all members can see them:
 * beside TRACE or in the working directory.
 */
#ifndef MPITRACE_FOLDER_INPUT_H
#define MPITRACE_FOLDER_INPUT_H

#include <limits.h>

#include "trace/merge/driver.h"

struct trace_input {
    char *anchor;
    char *temporary; /* the folder that holds the anchor, if input_release() will remove it */
};

/* Collective, and the status is agreed. After a failure there is nothing to release. */
trace_status input_resolve(const char *trace, const struct merge_driver *driver,
                           struct trace_input *input);

/* Collective. Call it when every member has finished reading. A zeroed input is allowed. */
void input_release(const struct team *team, struct trace_input *input);

bool input_has_journals(const char *directory);

/* Whether an entry of an open folder looks like a pack or a run's folder. A link does not. */
bool input_is_run(int folder, const char *name);

/* What TRACE is, before anything is done about it. */
struct input_source {
    enum { INPUT_ANCHOR, INPUT_JOURNALS, INPUT_PACK } kind;
    char path[PATH_MAX];      /* of the anchor or the pack */
    char directory[PATH_MAX]; /* empty if TRACE is a file */
    bool has_journals;        /* also where the anchor is up to date */
    bool has_node_files;      /* they are those of summary mode */
    bool is_reduced;          /* there is an archive, of which the job gave up detail */
};

/* Collective, and the status is agreed. */
trace_status input_classify(const char *trace, const struct team *team,
                            struct input_source *source);

#endif
