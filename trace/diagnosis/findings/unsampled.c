#include "trace/diagnosis/findings/unsampled.h"

const struct call_row *unsampled_line(const struct model *model, const struct results *results)
{
    const struct call_row *found = NULL;
    uint64_t most = 0;
    for (size_t i = 0; results->calibration.lines && i < results->lines.count; i++) {
        const struct call_row *row = &results->lines.items[i];
        uint64_t ticks = results->calibration.lines[row->site].ticks;
        if (ticks > most && call_row_group(model, row) != GROUP_FILE) {
            most = ticks;
            found = row;
        }
    }
    return found;
}

const struct segment_row *unsampled_segment(const struct results *results)
{
    const struct segment_row *found = NULL;
    uint64_t most = 0, second = 0;
    for (size_t i = 0; results->calibration.segments && i < results->segments.count; i++) {
        const struct segment_row *row = &results->segments.items[i];
        uint64_t ticks = results->calibration.segments[row->segment].ticks;
        second = later(second, earlier(most, ticks));
        found = ticks > most ? row : found;
        most = later(most, ticks);
    }
    return most > results->calibration.serialization / 2 && second < most / 2 ? found : NULL;
}

bool unsampled_outweighs(const struct results *results, uint32_t line)
{
    ARRAY_EACH (row, results->lines)
        if (row->site == line && results->calibration.lines)
            return results->calibration.lines[line].ticks > call_row_judged(row) / 3 * 2;
    return false;
}

uint64_t unsampled_idle_ticks(const struct results *results, uint64_t begin, uint64_t end)
{
    uint64_t idle = 0;
    ARRAY_EACH (bin, results->calibration.bins) {
        uint64_t ticks = overlap(bin->begin, bin->end, begin, end);
        idle += ticks - earlier(ticks, bin->most_compute);
    }
    return idle;
}
