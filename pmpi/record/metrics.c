#include "pmpi/record/metrics.h"

#include <otf2/OTF2_Definitions.h>
#include <stdio.h>

#include "pmpi/record/definitions.h"

void metrics_define(enum metric_set set, size_t index, const struct metric *metric)
{
    char text[1024];
    int size = snprintf(text, sizeof text, "%.255s%c%.63s%c%.511s", metric->name, 0, metric->unit,
                        0, metric->description);
    uint64_t mode =
        metric->is_absolute ? OTF2_METRIC_ABSOLUTE_POINT : OTF2_METRIC_ACCUMULATED_START;
    define_data(JOURNAL_METRIC, FIELDS(set, index, mode, set == METRICS_OF_PROCESS), text, size);
}

void metrics_put(struct stream *stream, enum metric_set set, const uint64_t *values, size_t count)
{
    uint8_t list[VARINT_MAX_SIZE * METRICS_MOST_IN_SET], *end = list;
    for (size_t i = 0; i < count; i++)
        end = varint_put(end, values[i]);
    stream_put_data(stream, JOURNAL_READING, 0, FIELDS(set), list, end - list);
}
