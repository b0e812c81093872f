#include "viewer/sections/section.h"

static int heaviest_first(const void *a, const void *b)
{
    const struct weighed_row *first = a, *second = b;
    int order = COMPARE(second->weight, first->weight);
    return order ? order : COMPARE(first->index, second->index);
}

/* A few are picked without sorting all. */
struct weighed_row *find_heaviest(const void *rows, size_t count, size_t row_size,
                                  row_weight *weight, size_t most)
{
    struct weighed_row *order = reallocarray(NULL, most + 1, sizeof *order);
    for (size_t i = 0; order && i < count; i++) {
        struct weighed_row row = {weight((const char *)rows + i * row_size), i};
        size_t at = earlier(i, most);
        for (; most < count && at > 0 && order[at - 1].weight < row.weight; at--)
            order[at] = order[at - 1];
        order[at] = row;
    }
    if (order && most == count)
        qsort(order, count, sizeof *order, heaviest_first);
    return order;
}

void section_rows(const struct report *report, struct printer *printer, const struct table *table,
                  const void *rows, size_t count, size_t row_size, row_weight *weight,
                  row_printer *print)
{
    if (!printer_shows(printer, table))
        return;
    size_t shown = printer->brief && table->brief_rows ? earlier(table->brief_rows, count) : count;
    struct weighed_row *order = weight ? find_heaviest(rows, count, row_size, weight, shown) : NULL;
    if (weight && !order) {
        printer_check(printer, trace_no_memory());
        return;
    }
    printer_begin(printer, table);
    for (size_t i = 0; i < shown; i++)
        print(report, printer, (const char *)rows + (order ? order[i].index : i) * row_size);
    printer_end(printer);
    free(order);
}

uint64_t weigh_calls(const void *row)
{
    return ((const struct call_row *)row)->ticks;
}

void print_text_row(const struct report *report, struct printer *printer, const void *row)
{
    (void)report;
    printer_row(printer, value_text(*(char *const *)row));
}

static void print_branch(struct printer *printer, const char *name, struct value value,
                         const char *note)
{
    if (value.known)
        printer_row(printer, value_text(name), value, value_bar(value.real, 0, 0),
                    value_text(note));
}

void section_branch(struct printer *printer, const char *name, double value, const char *note)
{
    print_branch(printer, name, value_real(value), note);
}

void section_estimated_branch(const struct report *report, struct printer *printer,
                              const char *name, double value, const char *note)
{
    print_branch(printer, name, value_estimated(report->model.is_totalled, value_real(value)),
                 note);
}

struct value value_host(const struct report *report, uint32_t host)
{
    return host == NONE ? value_unknown : value_name(report->model.defs.hosts.items[host]);
}

struct value value_communicator(const struct report *report, uint32_t comm)
{
    return comm == NONE ? value_unknown : value_name(report->model.defs.comms.items[comm].name);
}

struct value value_share(const struct report *report, uint64_t ticks)
{
    return value_real((double)ticks / report->results.rank_ticks);
}

struct code section_code(const struct report *report, uint32_t segment, bool in_call)
{
    const struct model *model = &report->model;
    uint32_t site = segment == NONE ? NONE : model->segments.items[segment].to;
    enum segment_kind kind =
        segment == NONE ? SEGMENT_BETWEEN : model->segments.items[segment].kind;
    return (struct code){.words = in_call
                                      ? words_format("in %s", place_call_words(model, site).text)
                                      : place_segment_words(model, segment),
                         .from = place_before_segment(model, segment),
                         .to = place_after_segment(model, segment),
                         .inside = value_if(kind != SEGMENT_INSIDE_OR_REPEATED,
                                            value_integer(kind == SEGMENT_INSIDE))};
}

void section_qualify(const struct report *report, struct printer *printer)
{
    printer_prose(printer, PROSE_ASIDE, "", "%s", report_clock_words(report).text);
}
