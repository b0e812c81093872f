/* The accelerators: their efficiencies, their kernels and copies, and the ranks' waiting for them.
 */
#include "viewer/sections/section.h"

static const struct table record = {
    "device_efficiency", NULL, .shape = TABLE_RECORD,
    TABLE_COLUMNS({"device", NULL, COLUMN_FRACTION}, {"load_balance", NULL, COLUMN_FRACTION},
                  {"communication", NULL, COLUMN_FRACTION},
                  {"orchestration", NULL, COLUMN_FRACTION}, {"ranks", NULL, COLUMN_RANKS},
                  {"runtime", NULL, COLUMN_TEXT})};

static const struct table tree = {NULL, "Efficiency of the devices", EFFICIENCY_TREE_COLUMNS};

static const struct table device_table = {
    "devices", "Device",
    TABLE_COLUMNS({"name", "", COLUMN_TEXT}, {"host", "node", COLUMN_TEXT},
                  {"model", "model", COLUMN_TEXT}, {"ranks", "ranks", COLUMN_COUNT},
                  {"first_rank", "first", COLUMN_ID}, {"kernel_seconds", "kernels", COLUMN_SECONDS},
                  {"copy_seconds", "only copies", COLUMN_SECONDS},
                  {"idle_seconds", "idle", COLUMN_SECONDS})};

static const struct table kernel_table = {
    "kernels", "Kernel or copy", .brief_rows = 4,
    TABLE_COLUMNS({"name", "", COLUMN_TEXT}, {"kind", NULL, COLUMN_TEXT},
                  {"count", "count", COLUMN_COUNT}, {"seconds", "time", COLUMN_SECONDS},
                  {"longest_seconds", "longest", COLUMN_SECONDS}, {"ranks", NULL, COLUMN_COUNT},
                  {"most_seconds", NULL, COLUMN_SECONDS}, {"most_rank", NULL, COLUMN_ID},
                  {"bytes", "bytes", COLUMN_BYTES})};

static const struct table wait_table = {
    "device_waits", "Waiting for a device in", .brief_rows = 2,
    TABLE_COLUMNS({"function", "", COLUMN_TEXT}, PLACE_COLUMNS("at"),
                  {"calls", "calls", COLUMN_COUNT}, {"seconds", "time", COLUMN_SECONDS},
                  {"longest_seconds", "longest", COLUMN_SECONDS}, {"ranks", NULL, COLUMN_COUNT},
                  {"most_seconds", NULL, COLUMN_SECONDS}, {"most_rank", NULL, COLUMN_ID})};

static void print_efficiency(const struct report *report, struct printer *printer)
{
    const struct device_results *found = &report->results.devices;
    const struct device_efficiency *efficiency = &found->efficiency;
    printer_begin(printer, &record);
    printer_row(printer, value_real(efficiency->device), value_real(efficiency->load_balance),
                value_real(efficiency->communication), value_real(efficiency->orchestration),
                value_ranks(found->ranks.items, found->ranks.count), value_text(found->runtime));
    printer_end(printer);
    if (isnan(efficiency->device) || (printer->brief && report->findings.stalled))
        return;
    printer_begin(printer, &tree);
    section_branch(printer, "Device efficiency", efficiency->device, "mean time in kernels / run");
    section_branch(printer, "  Load balance", efficiency->load_balance, "mean / longest");
    section_branch(printer, "  Communication", efficiency->communication,
                   "kernels / kernels and copies");
    section_branch(printer, "  Orchestration", efficiency->orchestration,
                   "kernels and copies / run");
    printer_end(printer);
}

static void print_device(const struct report *report, struct printer *printer, const void *item)
{
    const struct device_row *row = item;
    const struct definitions *defs = &report->model.defs;
    const struct device *device = &defs->devices.items[row->device];
    uint64_t idle = report->results.judged_ticks - row->kernel_ticks - row->copy_ticks;
    printer_row(printer, value_text(device->name), value_host(report, device->host),
                value_name(device->model), value_integer(device->ranks),
                value_integer(device->first_rank), value_ticks(report, row->kernel_ticks),
                value_ticks(report, row->copy_ticks),
                value_if(report->results.devices.is_recorded, value_ticks(report, idle)));
}

static void print_devices(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &device_table, &report->results.devices.devices, NULL,
                  print_device);
}

static uint64_t weigh(const void *item)
{
    return ((const struct device_operation_row *)item)->ticks.sum;
}

#define OPERATION_VALUES(report, row)                                                              \
    value_integer((row)->count), value_ticks(report, (row)->ticks.sum),                            \
        value_ticks(report, (row)->longest.end - (row)->longest.begin),                            \
        value_integer((row)->ticks.ranks), value_ticks(report, (row)->ticks.most),                 \
        value_integer((row)->ticks.most_rank)

static void print_kernel(const struct report *report, struct printer *printer, const void *item)
{
    const struct device_operation_row *row = item;
    const struct region *region = &report->model.defs.regions.items[row->region];
    bool copies = region->kind == REGION_COPY;
    printer_row(printer, value_text(region->name), value_text(copies ? "copy" : "kernel"),
                OPERATION_VALUES(report, row), value_if(copies, value_integer(row->bytes)));
}

static void print_kernels(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &kernel_table, &report->results.devices.operations, weigh,
                  print_kernel);
}

static void print_wait(const struct report *report, struct printer *printer, const void *item)
{
    const struct device_operation_row *row = item;
    struct place place = place_of_context(&report->model, row->context);
    printer_row(printer, value_text(report->model.defs.regions.items[row->region].name),
                PLACE_VALUES(place), OPERATION_VALUES(report, row));
}

static void print_waits(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &wait_table, &report->results.devices.waits, weigh, print_wait);
}

const struct section section_device_efficiency = {"device_efficiency",
                                                  "how busy kernels keep the GPUs", .brief = true,
                                                  .print = print_efficiency};
const struct section section_devices = {"devices", "kernels, copies and idleness on each GPU",
                                        .print = print_devices};
const struct section section_kernels = {"kernels", "the GPUs' kernels and copies, by time",
                                        .brief = true, .print = print_kernels};
const struct section section_device_waits = {"device_waits", "where the ranks wait for a GPU",
                                             .brief = true, .print = print_waits};
