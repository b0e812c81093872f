/* What each rank used of its node. The default text shows only the largest and the sums. */
#include "viewer/sections/values.h"

static const struct table table = {
    "resources", "Resources",
    TABLE_COLUMNS(
        {"rank", "", COLUMN_ID}, {"host", "node", COLUMN_TEXT},
        {"memory_bytes", "memory", COLUMN_BYTES}, {"peak_memory_bytes", "peak", COLUMN_BYTES},
        {"cpu_seconds", "CPU time", COLUMN_SECONDS},
        {"involuntary_switches", "preempted", COLUMN_COUNT}, {"bytes_read", "read", COLUMN_BYTES},
        {"bytes_written", "written", COLUMN_BYTES}, {"cpus", "CPUs", COLUMN_TEXT})};

static struct value value_amount(double amount)
{
    return amount >= 0 && amount < 0x1p63 ? value_integer(llround(amount)) : value_unknown;
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct resource_row *row = item;
    const struct definitions *defs = &report->model.defs;
    const double *used = row->whole;
    printer_row(printer, value_integer(row->rank),
                value_host(report, defs->ranks.items[row->rank].host),
                value_amount(used[RESOURCE_MEMORY]), value_amount(used[RESOURCE_PEAK_MEMORY]),
                value_real(used[RESOURCE_CPU_TIME] / 1e9), value_amount(used[RESOURCE_SWITCHES]),
                value_amount(used[RESOURCE_BYTES_READ]), value_amount(used[RESOURCE_BYTES_WRITTEN]),
                value_name(definitions_property(defs, row->rank, PROPERTY_CPUS)));
}

static void print_summary(const struct profile *profile, struct printer *printer)
{
    const struct resource_row *largest = NULL;
    double sums[RESOURCE_COUNT] = {0};
    for (size_t i = 0; i < profile->resources.count; i++) {
        const struct resource_row *row = &profile->resources.items[i];
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            sums[resource] += fmax(row->whole[resource], 0);
        if (row->whole[RESOURCE_PEAK_MEMORY] > (largest ? largest->whole[RESOURCE_PEAK_MEMORY] : 0))
            largest = row;
    }
    if (!largest)
        return;
    struct words io = {""};
    if (sums[RESOURCE_BYTES_READ] + sums[RESOURCE_BYTES_WRITTEN] > 0)
        io = words_format(", read %s and write %s", words_bytes(sums[RESOURCE_BYTES_READ]).text,
                          words_bytes(sums[RESOURCE_BYTES_WRITTEN]).text);
    printer_prose(printer, PROSE_ASIDE, "",
                  "Memory peaks at %s on rank %u. The ranks use %s of CPU%s.",
                  words_bytes(largest->whole[RESOURCE_PEAK_MEMORY]).text, largest->rank,
                  words_seconds(sums[RESOURCE_CPU_TIME] / 1e9).text, io.text);
}

static void print(const struct report *report, struct printer *printer)
{
    const struct profile *profile = &report->results.profile;
    if (printer->brief)
        print_summary(profile, printer);
    else
        section_table(report, printer, &table, &profile->resources, NULL, print_row);
    struct contention contention = findings_contention(&report->model, &report->results);
    /* A finding says it better, where the trace gives the cost. */
    if (contention.suspected && !*findings_lost_cpu(&report->model, &report->results).cost.text)
        printer_prose(printer, PROSE_PLAIN, "Note:",
                      "a rank has a CPU for only %s of the run, and is preempted %.0f times a "
                      "second. If something else used the cores, trace again on an exclusive node.",
                      words_percent(contention.cpu_share).text, contention.switches_a_second);
}

const struct section section_resources = {"resources",
                                          "each rank's memory, CPU time, I/O and affinity",
                                          ANALYSE_RESOURCES, .brief = true, .print = print};
