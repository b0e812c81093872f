/* Keeps the readings of a thread's time off the CPU, which some Enters and Leaves carry. */
#include "trace/read/scan.h"

_Static_assert(ATTRIBUTE_IO_CALLS - ATTRIBUTE_OFF_CPU == USAGE_IO_CALLS,
               "the attributes are in the order of the kinds");

trace_status scan_keep_usage(struct scan *scan, const OTF2_AttributeList *attributes)
{
    struct timeline *line = scan->line;
    struct usage_reading reading = {.time = scan->now};
    OTF2_AttributeValue value;
    if (!scan_attribute(scan, attributes, ATTRIBUTE_OFF_CPU, &value) ||
        (line->usage.count && line->usage.items[line->usage.count - 1].time >= scan->model->to))
        return TRACE_OK;
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++) {
        bool is_given = scan_attribute(scan, attributes, ATTRIBUTE_OFF_CPU + kind, &value);
        reading.totals[kind] = is_given ? value.uint64 : 0;
        line->lacks_usage_bytes |= !is_given && kind == USAGE_BYTES_READ;
    }
    if (scan->now <= scan->model->from)
        line->usage.count = 0;
    return array_push(&line->usage, reading);
}
