/* Helpers for writing a section: sorted tables, and the model's times and names as values. */
#ifndef MPITRACE_SECTIONS_SECTION_H
#define MPITRACE_SECTIONS_SECTION_H

#include "trace/diagnosis/place.h"
#include "viewer/sections/report.h"

typedef void row_printer(const struct report *report, struct printer *printer, const void *row);
typedef uint64_t row_weight(const void *row);

struct weighed_row {
    uint64_t weight;
    size_t index;
};

/* The `most` heaviest of at least so many rows, in order, for free(). NULL if memory runs out. */
struct weighed_row *find_heaviest(const void *rows, size_t count, size_t row_size,
                                  row_weight *weight, size_t most);

/* Prints an ARRAY as a table: the heaviest row first or, without `weight`, in its own order. */
#define section_table(report, printer, table, array, weight, print)                                \
    section_rows(report, printer, table, (array)->items, (array)->count, sizeof *(array)->items,   \
                 weight, print)

void section_rows(const struct report *report, struct printer *printer, const struct table *table,
                  const void *rows, size_t count, size_t row_size, row_weight *weight,
                  row_printer *print);

/* A struct call_row by its time. */
row_weight weigh_calls;

/* An item of a text_array, as a row of one column. */
row_printer print_text_row;

static inline struct value value_ticks(const struct report *report, uint64_t ticks)
{
    return value_real(model_seconds(&report->model, ticks));
}

static inline struct value value_moment(const struct report *report, uint64_t time)
{
    return value_real(model_moment(&report->model, time));
}

static inline struct value value_id(uint32_t id)
{
    return value_if(id != NONE, value_integer(id));
}

/* Line 0 is unknown. */
static inline struct value value_line(uint32_t line)
{
    return value_if(line, value_integer(line));
}

/* Empty text is unknown. */
static inline struct value value_name(const char *text)
{
    return value_text(text && *text ? text : NULL);
}

struct value value_host(const struct report *report, uint32_t host);
struct value value_communicator(const struct report *report, uint32_t comm);

/* Ticks that were summed over the ranks, as a part of all their time. */
struct value value_share(const struct report *report, uint64_t ticks);

/* A trace without MPI gives no figures about it. */
static inline struct value value_of_mpi(const struct report *report, struct value value)
{
    return value_if(report->model.defs.has_mpi, value);
}

static inline struct value value_mpi_ticks(const struct report *report, uint64_t ticks)
{
    return value_of_mpi(report, value_ticks(report, ticks));
}

/* `mpi` includes `wait`, and `all` is the time of a full bar. */
static inline struct value value_time_bar(uint64_t compute, uint64_t mpi, uint64_t wait, double all)
{
    return value_bar(compute / all, fdim(mpi, wait) / all, wait / all);
}

/* The mean over the most. Ranks without a figure count as zero. */
static inline struct value value_balance(const struct report *report, struct rank_spread spread)
{
    return value_if(!report->results.coverage.uneven,
                    value_real((double)spread.sum / report->results.recorded_ranks / spread.most));
}

/* Text leaves out a column that is unknown in all its rows. */
static inline struct value value_unrecorded(const struct report *report,
                                            const struct printer *printer, uint64_t ticks)
{
    const struct results *results = &report->results;
    bool any = results->rank_ticks < results->run_ticks * results->ranks.count;
    return value_if(any || !printer->format->for_people, value_ticks(report, ticks));
}

/* What the clocks could explain. Text shows it only where it is worth a word. */
static inline struct value value_uncertain(const struct report *report,
                                           const struct printer *printer, uint64_t ticks)
{
    bool shown = report->results.uncertainty.noticeable || !printer->format->for_people;
    return value_if(shown && report->model.clock_error.known, value_mpi_ticks(report, ticks));
}

/* A tree of efficiencies, for text alone, and one of its rows. An unknown value has no row. */
#define EFFICIENCY_TREE_COLUMNS                                                                    \
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {NULL, "", COLUMN_FRACTION}, {NULL, "", COLUMN_BAR},    \
                  {NULL, "", COLUMN_PROSE})
void section_branch(struct printer *printer, const char *name, double value, const char *note);
void section_estimated_branch(const struct report *report, struct printer *printer,
                              const char *name, double value, const char *note);

/* Follows a table that is drawn from the waiting, if the clocks could change it. */
void section_qualify(const struct report *report, struct printer *printer);

/* How to get the lines that the user's own code lacks, or nothing. It follows a table of calls. */
struct words section_missing_lines_words(const struct report *report);
void section_hint_lines(const struct report *report, struct printer *printer);

/* MPI_Init and MPI_Finalize lie outside the time that the efficiencies are about. */
static inline bool section_is_in_run(const struct region *region)
{
    return region->group != GROUP_INIT && region->group != GROUP_FINALIZE;
}

/* A struct place: in text as one short column, and else in its parts. */
#define PLACE_COLUMNS(title)                                                                       \
    {NULL, title, COLUMN_TEXT}, {"caller", NULL, COLUMN_TEXT}, {"file", NULL, COLUMN_TEXT},        \
    {                                                                                              \
        "line", NULL, COLUMN_ID                                                                    \
    }
#define PLACE_VALUES(place)                                                                        \
    value_name(place_words(place).text), value_text((place).caller), value_text((place).file),     \
        value_line((place).line)

/* A code segment: in text as words, and else as the call sites at its ends. */
#define SEGMENT_COLUMNS                                                                            \
    {NULL, "code", COLUMN_TEXT}, {"from_function", NULL, COLUMN_TEXT},                             \
        {"from_file", NULL, COLUMN_TEXT}, {"from_line", NULL, COLUMN_ID},                          \
        {"to_function", NULL, COLUMN_TEXT}, {"to_file", NULL, COLUMN_TEXT},                        \
    {                                                                                              \
        "to_line", NULL, COLUMN_ID                                                                 \
    }
#define SITE_VALUES(place)                                                                         \
    value_text((place).function), value_text((place).file), value_line((place).line)
#define SEGMENT_VALUES(code)                                                                       \
    value_text((code).words.text), SITE_VALUES((code).from), SITE_VALUES((code).to)

/* Tables end with these, so that the columns of a CSV file keep their places. */
#define SEGMENT_VIA_COLUMNS                                                                        \
    {"from_caller", NULL, COLUMN_TEXT}, {"from_via", NULL, COLUMN_TEXT},                           \
        {"to_caller", NULL, COLUMN_TEXT}, {"to_via", NULL, COLUMN_TEXT},                           \
    {                                                                                              \
        "inside", NULL, COLUMN_FLAG                                                                \
    }
#define SEGMENT_VIA_VALUES(code)                                                                   \
    value_text((code).from.caller), value_text((code).from.via), value_text((code).to.caller),     \
        value_text((code).to.via), (code).inside

struct code {
    struct words words;
    struct place from, to;
    struct value inside; /* one call of `via`; unknown if the trace cannot tell */
};

/* With `in_call` it is the MPI call at the segment's end. */
struct code section_code(const struct report *report, uint32_t segment, bool in_call);

#endif
