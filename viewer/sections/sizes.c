/* The histogram of message sizes, by powers of two. The default text joins bins into a few. */
#include "viewer/sections/section.h"

enum { BRIEF_ROWS = 4 };

static const struct table table = {
    "sizes", "Message size",
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {"min_bytes", NULL, COLUMN_BYTES},
                  {"max_bytes", NULL, COLUMN_BYTES}, {"messages", "messages", COLUMN_COUNT},
                  {"bytes", "bytes", COLUMN_BYTES}, {NULL, "", COLUMN_BAR})};

static uint64_t smallest_in(unsigned bin)
{
    return bin ? UINT64_C(1) << (bin - 1) : 0;
}

/* Prints the bins from `first` to before `end` as one row, unless they are empty. */
static void print_bins(const struct results *results, struct printer *printer, unsigned first,
                       unsigned end)
{
    struct volume sum = {0};
    uint64_t least = 0, beyond = 0;
    for (unsigned bin = first; bin < end && bin < SIZE_BINS; bin++) {
        least = sum.messages ? least : smallest_in(bin);
        beyond = results->sizes[bin].messages ? smallest_in(bin + 1) : beyond;
        sum.messages += results->sizes[bin].messages;
        sum.bytes += results->sizes[bin].bytes;
    }
    if (!sum.messages)
        return;
    struct words range = beyond == least + 1 ? words_bytes(least)
                                             : words_format("%s to <%s", words_bytes(least).text,
                                                            words_bytes(beyond).text);
    printer_row(printer, value_text(range.text), value_integer(least), value_integer(beyond - 1),
                value_integer(sum.messages), value_integer(sum.bytes),
                value_bar((double)sum.messages / results->messages.messages, 0, 0));
}

static void print(const struct report *report, struct printer *printer)
{
    const struct results *results = &report->results;
    unsigned first = SIZE_BINS, end = 0, used = 0;
    for (unsigned bin = 0; bin < SIZE_BINS; bin++)
        if (results->sizes[bin].messages) {
            first = used++ ? first : bin;
            end = bin + 1;
        }
    unsigned step = printer->brief && used > BRIEF_ROWS ? (end - first - 1) / BRIEF_ROWS + 1 : 1;
    printer_begin(printer, &table);
    for (unsigned bin = first; bin < end; bin += step)
        print_bins(results, printer, bin, bin + step);
    printer_end(printer);
}

const struct section section_sizes = {"sizes", "the histogram of message sizes", .brief = true,
                                      .print = print};
