/* The ranks of each node together, and the traffic within and between nodes. */
#include "viewer/sections/section.h"

static const struct table host_table = {
    "hosts", "Node",
    TABLE_COLUMNS({"host", "", COLUMN_TEXT}, {"ranks", "ranks", COLUMN_COUNT},
                  {"compute_seconds", NULL, COLUMN_SECONDS}, {"mpi_seconds", NULL, COLUMN_SECONDS},
                  {"wait_seconds", NULL, COLUMN_SECONDS},
                  {"least_compute_seconds", "least compute", COLUMN_SECONDS},
                  {"most_compute_seconds", "most", COLUMN_SECONDS},
                  {"delay_cost_seconds", "causes", COLUMN_SECONDS},
                  {"bytes_within", "within", COLUMN_BYTES}, {"bytes_out", "out", COLUMN_BYTES},
                  {"bytes_in", "in", COLUMN_BYTES}, {NULL, BAR_LEGEND, COLUMN_BAR})};

static const struct table traffic_table = {
    "traffic", "Traffic", .shape = TABLE_RECORD,
    TABLE_COLUMNS({"messages", "messages", COLUMN_COUNT}, {"bytes", "bytes", COLUMN_BYTES},
                  {"messages_within_hosts", "messages within nodes", COLUMN_COUNT},
                  {"bytes_within_hosts", "bytes within nodes", COLUMN_BYTES},
                  {"messages_between_hosts", "messages between nodes", COLUMN_COUNT},
                  {"bytes_between_hosts", "bytes between nodes", COLUMN_BYTES})};

static void print_host(const struct report *report, struct printer *printer, const void *item)
{
    const struct host_row *row = item;
    double all = (double)report->results.recorded_ticks * row->ranks;
    printer_row(printer, value_host(report, row - report->results.hosts.items),
                value_integer(row->ranks), value_ticks(report, row->compute),
                value_mpi_ticks(report, row->mpi), value_mpi_ticks(report, row->wait),
                value_ticks(report, row->least_compute), value_ticks(report, row->most_compute),
                value_mpi_ticks(report, row->delay_cost), value_integer(row->bytes_within),
                value_integer(row->bytes_out), value_integer(row->bytes_in),
                value_time_bar(row->compute, row->mpi, row->wait, all));
}

static void print_hosts(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &host_table, &report->results.hosts, NULL, print_host);
    section_qualify(report, printer);
}

static void print_traffic(const struct report *report, struct printer *printer)
{
    const struct results *results = &report->results;
    printer_begin(printer, &traffic_table);
    printer_row(
        printer, value_integer(results->messages.messages), value_integer(results->messages.bytes),
        value_integer(results->within_hosts.messages), value_integer(results->within_hosts.bytes),
        value_integer(results->between_hosts.messages),
        value_integer(results->between_hosts.bytes));
    printer_end(printer);
}

const struct section section_hosts = {"hosts", "computation and traffic on each node",
                                      ANALYSE_WAITS | ANALYSE_DELAYS, .print = print_hosts};
const struct section section_traffic = {"traffic", "messages within and between nodes",
                                        .print = print_traffic};
