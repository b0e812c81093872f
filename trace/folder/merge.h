/*
 * Merges a run's folder or pack, and packs a folder. The merger (trace/merge) writes the archive;
 * this decides where, publishes it, and removes the journals if nothing more can come of them and
 * the archive is on the disk. The ranks of a job call it in MPI_Finalize, and the commands
 * afterwards.
 */
#ifndef MPITRACE_FOLDER_MERGE_H
#define MPITRACE_FOLDER_MERGE_H

#include "trace/folder/input.h"
#include "trace/otf2/archive_files.h"

/*
 * Collective over the job's ranks, each of which has closed its journal in `directory` or failed to
 * create one. Stays within a rank's memory bound, and starts no thread. The status is agreed. On
 * failure the journals are kept, and trace_error() says why: for example that the folder is local
 * to each node.
 */
trace_status merge_in_job(const struct team *job, const char *directory);

/*
 * The same for a job in summary mode, whose journals go into the empty file at `path`, and stay.
 * `node` is this rank's.
 */
trace_status merge_pack_in_job(const struct team *job, const char *directory, uint32_t node,
                               const char *path);

/* After merge_in_job(), on member 0: a sentence on why the journals were kept, or "". */
const char *merge_remark_in_job(void);

enum merge_placement {
    MERGE_PERMANENT,
    MERGE_SNAPSHOT_APART, /* the same, but a running job's archive is temporary */
    MERGE_TEMPORARY,
};

struct merge_request {
    const char *directory;
    const char *output; /* the folder for the archive, or NULL for `directory` */
    enum merge_placement placement;
    bool keep_journals;
    bool journals_are_copies; /* of a pack's, so that removing them needs no sync */
};

struct merge_result {
    char folder[PATH_MAX]; /* that holds the archive */
    bool is_temporary;
    bool was_there;    /* the archive was not written again */
    bool write_failed; /* after a failure: another folder might do */
    bool sync_failed;  /* after a failure: an archive is there, but the journals had to stay */
    bool lacks_lines;  /* after a failure: the job's reduced archive has more source lines */
    uint32_t ranks, finalized_ranks, running_ranks;
};

/* Collective, and the status is agreed. What was lost is told through the driver's notes. */
trace_status merge_folder(const struct merge_request *request, const struct merge_driver *driver,
                          struct merge_result *result);

/* The same for a pack, whose files go into `output`. That must not hold a run already. */
trace_status merge_pack_into(const char *pack, const char *output, bool keep_journals,
                             const struct merge_driver *driver, struct merge_result *result);

struct merge_packed {
    uint64_t bytes;
    bool from_archive; /* the journals were gone, so the pack holds the OTF2 files, and is larger */
};

struct pack_target {
    const char *path;
    int descriptor; /* the caller's, to write to directly and without a sync; or -1 */
};

/* Packs the run in a folder into one file. Not collective: the team must be of one. */
trace_status merge_make_pack(const struct input_source *source, struct pack_target pack,
                             const struct merge_driver *driver, struct merge_packed *packed);

#endif
