/* What was run, with what, and how it was traced. */
#include "viewer/sections/section.h"

static const struct table table = {
    "provenance", "Provenance", .shape = TABLE_RECORD,
    TABLE_COLUMNS({"command", "command", COLUMN_TEXT}, {"mpi", "MPI", COLUMN_TEXT},
                  {NULL, "nodes", COLUMN_TEXT}, {"slurm_job", "Slurm job", COLUMN_TEXT},
                  {"settings", "settings", COLUMN_TEXT}, {"version", "mpitrace", COLUMN_TEXT},
                  {"creator", "written by", COLUMN_TEXT},
                  {"executables", "executables", COLUMN_TEXT}, {"user", "user", COLUMN_TEXT},
                  {"start_time", "started", COLUMN_TEXT},
                  {"threads", "threads a rank", COLUMN_COUNT})};

enum { HOSTS_NAMED = 4 };

static struct words host_words(const struct definitions *defs)
{
    struct words list = {""};
    for (size_t i = 0; i < defs->hosts.count && i < HOSTS_NAMED; i++)
        list = words_format("%s%s%s", list.text, i ? ", " : "", defs->hosts.items[i]);
    if (defs->hosts.count <= HOSTS_NAMED)
        return list;
    return words_format("%s and %zu more", list.text, defs->hosts.count - HOSTS_NAMED);
}

static void print(const struct report *report, struct printer *printer)
{
    const struct definitions *defs = &report->model.defs;
    uint32_t threads = report_threads(report);
    struct words started =
        report_start_words(definitions_property(defs, NONE, PROPERTY_START_TIME));
    printer_begin(printer, &table);
    printer_row(printer, value_name(definitions_property(defs, NONE, PROPERTY_COMMAND)),
                value_name(definitions_property(defs, NONE, PROPERTY_MPI)),
                value_name(host_words(defs).text),
                value_name(definitions_property(defs, NONE, PROPERTY_SLURM_JOB)),
                value_name(definitions_property(defs, NONE, PROPERTY_SETTINGS)),
                value_name(definitions_property(defs, NONE, PROPERTY_VERSION)),
                value_name(defs->creator), value_name(report->executables),
                value_name(definitions_property(defs, NONE, PROPERTY_USER)),
                value_name(started.text), value_if(threads, value_integer(threads)));
    printer_end(printer);
}

const struct section section_provenance = {"provenance",
                                           "command line, user, start, MPI, Slurm job and settings",
                                           ANALYSE_THREADS, .print = print};
