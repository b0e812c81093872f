/* Keeps the communicators, windows and files that a rank has open, and where it made each. */
#include "trace/read/scan_submit.h"

/*
 * Threads are read one after another, so the end of a handle can come before its start. Whichever
 * of the two comes second removes the first.
 */
trace_status scan_note_handle(struct scan *scan, enum object_kind kind, uint32_t id, bool made)
{
    uint64_t key = (uint64_t)kind << 32 | id;
    /* MPI_COMM_WORLD and MPI_COMM_SELF are not the program's to free. */
    if (scan->open_call == NONE || current_region(scan)->group == GROUP_INIT ||
        map_take(&scan->rank->open_handles, key) != MAP_ABSENT)
        return TRACE_OK;
    return map_put(&scan->rank->open_handles, key,
                   made ? scan->stack.items[scan->open_call].site : NONE);
}

#define HANDLE_CALLBACK(name, kind, made)                                                          \
    static OTF2_CallbackCode name(EVENT_PARAMETERS, uint32_t id)                                   \
    {                                                                                              \
        (void)time;                                                                                \
        return scan_proceed(context, scan_note_handle(context, kind, id, made));                   \
    }

HANDLE_CALLBACK(on_comm_create, OBJECT_COMMUNICATOR, true)
HANDLE_CALLBACK(on_comm_destroy, OBJECT_COMMUNICATOR, false)
HANDLE_CALLBACK(on_window_create, OBJECT_WINDOW, true)
HANDLE_CALLBACK(on_window_destroy, OBJECT_WINDOW, false)

void scan_register_handles(struct event_callbacks *callbacks)
{
    callbacks->CommCreate = on_comm_create;
    callbacks->CommDestroy = on_comm_destroy;
    callbacks->RmaWinCreate = on_window_create;
    callbacks->RmaWinDestroy = on_window_destroy;
}
