/* Messages that were never received, and requests that were never completed. */
#include "viewer/sections/section.h"

#define INCOMPLETE_COLUMNS(peer_key, peer_title)                                                   \
    TABLE_COLUMNS({"function", "", COLUMN_TEXT}, {NULL, "via", COLUMN_TEXT}, PLACE_COLUMNS("at"),  \
                  {"rank", "rank", COLUMN_ID}, {peer_key, peer_title, COLUMN_ID},                  \
                  {"tag", "tag", COLUMN_ID}, {"communicator", NULL, COLUMN_TEXT},                  \
                  {"count", "count", COLUMN_COUNT}, {"bytes", "bytes", COLUMN_BYTES},              \
                  {"first", "first at", COLUMN_MOMENT}, {"via", NULL, COLUMN_TEXT})

static const struct table message_table = {"never_received", "Never received", .brief_rows = 2,
                                           INCOMPLETE_COLUMNS("to", "to")};
static const struct table request_table = {"never_completed", "Never completed", .brief_rows = 2,
                                           INCOMPLETE_COLUMNS("peer", "peer")};

static uint64_t weigh(const void *row)
{
    return ((const struct incomplete_row *)row)->count;
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct incomplete_row *row = item;
    struct place place = place_of_site(&report->model, row->site);
    printer_row(
        printer, value_text(place.function), value_text(place.via), PLACE_VALUES(place),
        value_integer(row->rank), value_id(row->peer), value_id(row->tag),
        value_communicator(report, row->comm), value_integer(row->count),
        value_if(row->kind == PENDING_SEND && row->bytes != UNKNOWN, value_integer(row->bytes)),
        value_if(row->first_time != UNKNOWN, value_moment(report, row->first_time)),
        value_text(place.via));
}

/* Any run that was cut short has some of these, so its default text leaves them out. */
static void print_incomplete(const struct report *report, struct printer *printer,
                             const struct table *table, const struct incomplete_row *rows,
                             size_t count)
{
    if (printer->brief && report->hang.unfinished)
        return;
    section_rows(report, printer, table, rows, count, sizeof *rows, weigh, print_row);
    if (printer->brief && count > table->brief_rows)
        printer_prose(printer, PROSE_ASIDE, "", "--section %s has %zu more.", table->key,
                      count - table->brief_rows);
}

static void print_messages(const struct report *report, struct printer *printer)
{
    print_incomplete(report, printer, &message_table, report->results.never_received.items,
                     report->results.never_received.count);
}

static void print_requests(const struct report *report, struct printer *printer)
{
    print_incomplete(report, printer, &request_table, report->results.never_completed.items,
                     report->results.never_completed.count);
}

const struct section section_never_received = {"never_received", "messages that nobody received",
                                               ANALYSE_WAITS, .brief = true,
                                               .print = print_messages};
const struct section section_never_completed = {"never_completed", "requests that nobody completed",
                                                ANALYSE_WAITS, .brief = true,
                                                .print = print_requests};
