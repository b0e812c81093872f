/* Who sends how much to whom: messages, and one-sided operations. */
#include <inttypes.h>

#include "trace/base/order.h"
#include "viewer/sections/section.h"

enum { BRIEF_BINS = 8, FULL_BINS = 32 };

static const struct table message_table = {
    "matrix", "Heaviest pairs", .brief_rows = 3,
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {"from", NULL, COLUMN_ID}, {"to", NULL, COLUMN_ID},
                  {"messages", "messages", COLUMN_COUNT}, {"bytes", "bytes", COLUMN_BYTES})};

static const struct table one_sided_table = {
    "one_sided", "One-sided pairs", .brief_rows = 3,
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {"origin", NULL, COLUMN_ID}, {"target", NULL, COLUMN_ID},
                  {"puts", "puts", COLUMN_COUNT}, {"gets", "gets", COLUMN_COUNT},
                  {"atomics", "atomics", COLUMN_COUNT}, {"bytes_sent", "sent", COLUMN_BYTES},
                  {"bytes_received", "received", COLUMN_BYTES})};

static struct heat_map blank_map(const struct report *report, const struct printer *printer,
                                 const char *title)
{
    uint32_t ranks = report->model.defs.ranks.count, most = printer->brief ? BRIEF_BINS : FULL_BINS;
    uint32_t ranks_per_bin = (ranks + most - 1) / most;
    return (struct heat_map){.title = title,
                             .ranks = ranks,
                             .ranks_per_bin = ranks_per_bin,
                             .bins = (ranks + ranks_per_bin - 1) / ranks_per_bin};
}

/* A sum would let many light pairs outweigh a heavy one. */
static void map_add(struct heat_map *map, uint32_t from, uint32_t to, uint64_t bytes)
{
    uint64_t *most = &map->bytes[from / map->ranks_per_bin][to / map->ranks_per_bin];
    *most = later(*most, bytes);
    map->used[from / map->ranks_per_bin][to / map->ranks_per_bin] = true;
}

static struct words pair_words(const struct printer *printer, uint32_t from, uint32_t to)
{
    return printer->format->for_people ? words_format("%" PRIu32 " to %" PRIu32, from, to)
                                       : (struct words){""};
}

static uint64_t weigh_messages(const void *row)
{
    return ((const struct matrix_row *)row)->bytes;
}

static void print_messages(const struct report *report, struct printer *printer, const void *item)
{
    (void)report;
    const struct matrix_row *row = item;
    printer_row(printer, value_text(pair_words(printer, row->from, row->to).text),
                value_integer(row->from), value_integer(row->to), value_integer(row->messages),
                value_integer(row->bytes));
}

static struct words message_title(const struct results *results)
{
    struct words title =
        words_format("%s, %s", words_counted(results->messages.messages, "message").text,
                     words_bytes(results->messages.bytes).text);
    if (results->hosts.count < 2 || results->messages.bytes == 0)
        return title;
    return words_format(
        "%s, %s between nodes", title.text,
        words_percent((double)results->between_hosts.bytes / results->messages.bytes).text);
}

static void print_matrix(const struct report *report, struct printer *printer)
{
    const struct results *results = &report->results;
    bool text = printer->format->for_people;
    if (text && results->matrix.count) {
        struct words title = message_title(results);
        struct heat_map map = blank_map(report, printer, title.text);
        for (size_t i = 0; i < results->matrix.count; i++) {
            const struct matrix_row *row = &results->matrix.items[i];
            map_add(&map, row->from, row->to, row->bytes);
        }
        printer_heat_map(printer, &map);
    }
    section_table(report, printer, &message_table, &results->matrix, text ? weigh_messages : NULL,
                  print_messages);
}

static uint64_t weigh_accesses(const void *item)
{
    const struct one_sided_row *row = item;
    return row->sent + row->received;
}

static void print_accesses(const struct report *report, struct printer *printer, const void *item)
{
    (void)report;
    const struct one_sided_row *row = item;
    printer_row(printer, value_text(pair_words(printer, row->origin, row->target).text),
                value_integer(row->origin), value_integer(row->target), value_integer(row->puts),
                value_integer(row->gets), value_integer(row->atomics), value_integer(row->sent),
                value_integer(row->received));
}

static void print_one_sided(const struct report *report, struct printer *printer)
{
    const struct results *results = &report->results;
    bool text = printer->format->for_people;
    /* The default text has room for one map. */
    if (text && results->one_sided.count && !(printer->brief && results->matrix.count)) {
        struct heat_map map = blank_map(report, printer, "One-sided bytes, by origin and target");
        for (size_t i = 0; i < results->one_sided.count; i++) {
            const struct one_sided_row *row = &results->one_sided.items[i];
            map_add(&map, row->origin, row->target, weigh_accesses(row));
        }
        printer_heat_map(printer, &map);
    }
    section_table(report, printer, &one_sided_table, &results->one_sided,
                  text ? weigh_accesses : NULL, print_accesses);
}

const struct section section_matrix = {"matrix", "messages and bytes from rank to rank",
                                       .brief = true, .print = print_matrix};
const struct section section_one_sided = {"one_sided", "puts, gets and atomics from rank to rank",
                                          .brief = true, .print = print_one_sided};
