/* Adds to the visits what a device's copies move, where a thread waits for one, and what is lost.
 */
#include "trace/read/scan.h"

trace_status scan_detail_visit(struct scan *scan, uint32_t site)
{
    /* Like a message's bytes, these count in the window in which they start. */
    struct device_detail detail = {scan->now < scan->model->from ? 0 : scan->copied_bytes,
                                   scan->line->visits.count - 1,
                                   global_defs_index(scan->globals, DEF_CONTEXT, site)};
    return array_push(&scan->line->device_details, detail);
}

trace_status scan_begin_copy(struct scan *scan, bool to_host, uint64_t bytes)
{
    TRACE_TRY(scan_end_copy(scan));
    scan->copied_bytes = bytes;
    return scan_open_visit(scan, to_host ? scan->globals->to_host_region
                                         : scan->globals->to_device_region);
}

trace_status scan_end_copy(struct scan *scan)
{
    const struct frame *top = scan->stack.count ? &scan->stack.items[scan->stack.count - 1] : NULL;
    bool is_open = top && scan_is_on_device(scan) &&
                   (top->region == scan->globals->to_host_region ||
                    top->region == scan->globals->to_device_region);
    return is_open ? scan_leave_down_to(scan, scan->stack.count - 1) : TRACE_OK;
}

trace_status scan_stream_loss(struct scan *scan, bool starts)
{
    gap_array *losses = &scan->line->stream_losses;
    if (losses->count && losses->items[losses->count - 1].end == UINT64_MAX) {
        losses->items[losses->count - 1].end = starts ? UINT64_MAX : scan->now;
        return TRACE_OK;
    }
    return array_push(losses, starts ? (struct gap){scan->now, UINT64_MAX, 0}
                                     : (struct gap){0, scan->now, 0});
}
