/* Every message with both its ends, by sender and in the order of posting. */
#include "trace/analysis/message_list.h"
#include "viewer/sections/section.h"

static const struct table table = {
    "messages", "From",
    TABLE_COLUMNS({"from", "", COLUMN_ID}, {"to", "to", COLUMN_ID}, {"tag", "tag", COLUMN_ID},
                  {"communicator", NULL, COLUMN_TEXT}, {"bytes", "bytes", COLUMN_BYTES},
                  {"sent", "sent", COLUMN_MOMENT}, {"received", "received", COLUMN_MOMENT},
                  {"wait_seconds", "waiting", COLUMN_SECONDS}, {"send_function", "by", COLUMN_TEXT},
                  {"send_file", NULL, COLUMN_TEXT}, {"send_line", "line", COLUMN_ID},
                  {"receive_function", "in", COLUMN_TEXT}, {"receive_file", NULL, COLUMN_TEXT},
                  {"receive_line", "line", COLUMN_ID})};

struct listing {
    const struct report *report;
    struct printer *printer;
};

static trace_status print_message(void *context, const void *item)
{
    const struct listing *listing = context;
    const struct report *report = listing->report;
    const struct message *message = item;
    struct place send = place_of_site(&report->model, message->send_site);
    struct place receive = place_of_site(&report->model, message->receive_site);
    bool received = message->receive_location != NONE;
    printer_row(listing->printer, value_id(message->from), value_id(message->to),
                value_id(message->tag), value_communicator(report, message->comm),
                value_integer(message->bytes), value_moment(report, message->sent),
                value_if(received, value_moment(report, message->received)),
                value_if(received, value_ticks(report, message->receiver_waiting)),
                SITE_VALUES(send), SITE_VALUES(receive));
    return listing->printer->status;
}

static void print(const struct report *report, struct printer *printer)
{
    struct listing listing = {report, printer};
    if (report->team->member == 0)
        printer_begin(printer, &table);
    printer_check(printer, message_list(report->team, &report->model, print_message, &listing));
    if (report->team->member == 0)
        printer_end(printer);
}

const struct section section_messages = {"messages",         "every message, with both its ends",
                                         ANALYSE_MESSAGES,   .on_request = true,
                                         .collective = true, .print = print};
