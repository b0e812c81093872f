/*
 * Collective MPI-IO as collectives, so that waiting in it is found as in any other. OTF2 has no
 * record for that: the function says that a call is collective, and any I/O record in it on which
 * file. Each such call is a blocking collective, since an MPI may synchronise in either half of a
 * split call, and as it posts a nonblocking one. Those two forms are also a nonblocking collective,
 * which operations.c takes from their I/O operation.
 */
#include "trace/read/scan_submit.h"

uint32_t scan_note_file(struct scan *scan, uint32_t handle)
{
    const struct global_def *entry = global_defs_find(scan->globals, DEF_HANDLE, handle);
    /* A handle with a parent is one that the MPI uses for itself. */
    if (!entry || entry->refers.second != NONE ||
        !(current_region(scan)->traits & TRAIT_FILE_COLLECTIVE))
        return NONE;
    if (scan->file_handle == NONE || entry->refers.comm != NONE)
        scan->file_handle = handle;
    return entry->refers.comm;
}

trace_status scan_end_file_call(struct scan *scan, bool unfinished)
{
    uint32_t handle = scan->file_handle,
             comm = global_defs_find(scan->globals, DEF_HANDLE, handle)->refers.comm;
    unsigned traits = current_region(scan)->traits;
    scan->file_handle = NONE;
    if (traits_object(traits) == OBJECT_FILE)
        TRACE_TRY(scan_note_handle(scan, OBJECT_FILE, handle, !(traits & TRAIT_FREES_OBJECT)));
    if (comm == NONE)
        return TRACE_OK;
    struct operation_event collective = describe_collective(
        unfinished ? PHASE_UNFINISHED : PHASE_BLOCKING, 0, COLLECTIVE_ON_FILE, comm, 0, 0);
    collective.what.is_request = false;
    collective.what.awaited = unfinished;
    return submit(scan, &collective);
}
