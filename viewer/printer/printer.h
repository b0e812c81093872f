/*
 * Prints tables in any format. A section describes each of its tables once, and hands over the rows
 * one at a time, so that no table need fit in memory. A format (text.c, json.c, csv.c) only prints.
 * The calls return nothing: the first failure is kept, and printer_close() returns it.
 */
#ifndef MPITRACE_PRINTER_PRINTER_H
#define MPITRACE_PRINTER_PRINTER_H

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "trace/base/array.h"

enum column_type {
    COLUMN_TEXT,     /* from value_text(): a name, a file or a place; see shorten.h */
    COLUMN_PATH,     /* from value_text(): a call path, innermost first */
    COLUMN_PROSE,    /* from value_text(): a sentence or source code, which loses its end */
    COLUMN_ID,       /* from value_integer(): a rank, tag or line */
    COLUMN_COUNT,    /* from value_integer() */
    COLUMN_BYTES,    /* from value_integer() */
    COLUMN_FLAG,     /* from value_integer() */
    COLUMN_SECONDS,  /* from value_real() */
    COLUMN_CHANGE,   /* from value_real(): seconds, with a sign */
    COLUMN_MOMENT,   /* from value_real(): seconds since the start */
    COLUMN_FRACTION, /* from value_real() */
    COLUMN_RATE,     /* from value_real(): bytes a second */
    COLUMN_NUMBER,   /* from value_real() */
    COLUMN_RANKS,    /* from value_ranks() */
    COLUMN_BAR,      /* from value_bar(); in text only */
};

static inline bool column_is_text(enum column_type type)
{
    return type == COLUMN_TEXT || type == COLUMN_PATH || type == COLUMN_PROSE;
}

struct table_column {
    const char *key;   /* in JSON and CSV; NULL leaves it out of those */
    const char *title; /* in text; NULL leaves it out of that */
    enum column_type type;
};

enum table_shape {
    TABLE_ROWS,   /* in JSON an array of objects */
    TABLE_RECORD, /* one row: in JSON an object, in text a line for each column */
    TABLE_LIST,   /* one column: in JSON an array of values */
};

/*
 * A table without a key is for text only, and one without a title for JSON and CSV only. A record
 * may hold one further table, begun after its row; CSV then prints only that one.
 */
struct table {
    const char *key, *title;
    const struct table_column *columns;
    size_t column_count;
    enum table_shape shape;
    bool holds_table;
    bool always_fits;    /* text is cut to the terminal's width also outside the default text */
    unsigned brief_rows; /* the most that section_table() shows in the default text; 0 for all */
};

#define TABLE_COLUMNS(...)                                                                         \
    .columns = (const struct table_column[]){__VA_ARGS__},                                         \
    .column_count = COUNT_OF(((const struct table_column[]){__VA_ARGS__}))

enum { TABLE_MAX_COLUMNS = 40 };

/* As the title of a column of bars, it explains their parts, in the terminal's own glyphs. */
#define BAR_LEGEND "# compute  = MPI  . waiting"

enum bar_part { BAR_COMPUTE, BAR_MPI, BAR_WAITING, BAR_PARTS };

/* A zeroed value is one that the trace cannot give: null in JSON, and empty in CSV. */
struct value {
    bool known;
    bool estimated; /* scaled from a part of the run */
    union {
        const char *text;
        uint64_t integer;
        double real;
        struct {
            const uint32_t *items;
            size_t count;
        } ranks;
        float bar[BAR_PARTS];
    };
};

static const struct value value_unknown = {0};

/* NULL is unknown. The text may hold any bytes. */
static inline struct value value_text(const char *text)
{
    return (struct value){.known = text != NULL, .text = text};
}

static inline struct value value_integer(uint64_t integer)
{
    return (struct value){.known = true, .integer = integer};
}

/* NAN and the infinities are unknown, and so is a division by zero. */
static inline struct value value_real(double real)
{
    return (struct value){.known = isfinite(real), .real = real};
}

static inline struct value value_ranks(const uint32_t *ranks, size_t count)
{
    return (struct value){.known = true, .ranks = {ranks, count}};
}

/* The parts are fractions of the bar's full length. */
static inline struct value value_bar(double compute, double mpi, double waiting)
{
    return (struct value){.known = isfinite(compute + mpi + waiting),
                          .bar = {compute, mpi, waiting}};
}

static inline struct value value_if(bool known, struct value value)
{
    return known ? value : value_unknown;
}

static inline struct value value_estimated(bool estimated, struct value value)
{
    value.estimated = estimated;
    return value;
}

/* In a mixed column the values say for themselves whether they are estimates. */
enum column_basis { COLUMN_EXACT, COLUMN_MIXED, COLUMN_ESTIMATED, COLUMN_UNKNOWN };

typedef enum column_basis column_judge(const void *context, const struct table *table,
                                       const struct table_column *column);

/* In JSON and CSV, a table that may have estimates gets this further key, which names them. */
#define ESTIMATED_KEY "estimated"

enum { HEAT_MAP_MAX_BINS = 48 };

/* Bytes from row to column. A bin has `ranks_per_bin` ranks, and a cell is its heaviest pair. */
struct heat_map {
    const char *title;
    uint32_t ranks, ranks_per_bin, bins;
    uint64_t bytes[HEAT_MAP_MAX_BINS][HEAT_MAP_MAX_BINS];
    bool used[HEAT_MAP_MAX_BINS][HEAT_MAP_MAX_BINS];
};

enum prose_style { PROSE_HEADING, PROSE_PLAIN, PROSE_ALERT, PROSE_ASIDE };

struct printer;

/* Any of the functions but `row` may be NULL. */
struct format {
    const char *name;
    bool for_people;
    void (*open)(struct printer *printer);
    void (*begin)(struct printer *printer, const struct table *table);
    void (*row)(struct printer *printer, const struct table *table, const struct value *values);
    void (*end)(struct printer *printer, const struct table *table);
    void (*prose)(struct printer *printer, enum prose_style, const char *label, const char *text);
    void (*heat_map)(struct printer *printer, const struct heat_map *map);
    void (*close)(struct printer *printer);
};

extern const struct format format_text, format_json, format_csv;

/* Set the members down to `width`, and leave the rest zero. */
struct printer {
    const struct format *format;
    FILE *stream;
    bool brief;           /* the default text, which must fit two screens */
    bool colour, unicode; /* what the terminal takes */
    unsigned width;
    column_judge *judge; /* NULL if all figures are exact */
    const void *judge_context;

    trace_status status;
    const struct table *tables[2]; /* those begun, outermost first */
    enum column_basis bases[2][TABLE_MAX_COLUMNS];
    unsigned depth;
    uint64_t rows; /* of the innermost table, so far */
    byte_array escaped;
    void *state; /* the format's own */
};

void printer_open(struct printer *printer);
trace_status printer_close(struct printer *printer);

/* Keeps the first failure. */
void printer_check(struct printer *printer, trace_status status);

/* For a format: the text with its control characters escaped, valid until the next call. */
const char *printer_escape(struct printer *printer, const char *text);

/* Whether this format prints the table. Rows of one that it does not print are dropped. */
bool printer_shows(const struct printer *printer, const struct table *table);

/* Whether the innermost table needs ESTIMATED_KEY. */
bool printer_marks_estimates(const struct printer *printer);

void printer_begin(struct printer *printer, const struct table *table);
void printer_values(struct printer *printer, const struct value *values, size_t count);
void printer_end(struct printer *printer);

/* One value for each of the table's columns. */
#define printer_row(printer, ...)                                                                  \
    printer_values(printer, (const struct value[]){__VA_ARGS__},                                   \
                   COUNT_OF(((const struct value[]){__VA_ARGS__})))

/* A paragraph, in text only and outside any table. It is indented past `label`, or "". */
void printer_prose(struct printer *printer, enum prose_style style, const char *label,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));

/* In text only. */
void printer_heat_map(struct printer *printer, const struct heat_map *map);

/* A list of ranks as the JSON format gives it, or NULL without memory. */
struct json_t *printer_json_ranks(const uint32_t *ranks, size_t count);

#endif
