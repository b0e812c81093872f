/*
 * Text for people. A table's rows are held back until its columns' widths are known, but no more
 * than a batch of them. Its title stands above the first column, and a column that has no value
 * is left out.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "trace/diagnosis/offsets.h"
#include "viewer/printer/drawing.h"
#include "viewer/printer/numbers.h"
#include "viewer/printer/shorten.h"

enum { BATCH_ROWS = 1000, INDENT = 2, GAP = 2, WIDEST_PADDING = 72, NARROWEST_CUT = 16 };

struct text_cell {
    struct value value;
    size_t text; /* an offset in `texts` */
};

struct text_state {
    ARRAY(struct text_cell) cells;
    byte_array texts;
    unsigned widths[TABLE_MAX_COLUMNS];
    bool shown[TABLE_MAX_COLUMNS], dropped[TABLE_MAX_COLUMNS];
    bool begun, has_header;
};

static void start_block(struct printer *printer)
{
    struct text_state *state = printer->state;
    if (state->begun)
        putc('\n', printer->stream);
    state->begun = true;
}

static void put_heading(struct printer *printer, enum text_style style, const char *text)
{
    start_block(printer);
    drawing_style(printer, style);
    fputs(printer_escape(printer, text), printer->stream);
    drawing_style(printer, STYLE_PLAIN);
}

static struct words figure_words(enum column_type type, const struct value *value)
{
    switch (type) {
    case COLUMN_ID:
        return words_format("%" PRIu64, value->integer);
    case COLUMN_COUNT:
        return words_count(value->integer);
    case COLUMN_BYTES:
        return words_bytes(value->integer);
    case COLUMN_FLAG:
        return words_format("%s", value->integer ? "yes" : "no");
    case COLUMN_SECONDS:
        return words_seconds(value->real);
    case COLUMN_CHANGE:
        return words_format("%s%s", value->real > 0 ? "+" : "", words_seconds(value->real).text);
    case COLUMN_MOMENT:
        return words_format("%.6f s", value->real);
    case COLUMN_FRACTION:
        return words_percent(value->real);
    case COLUMN_RATE:
        return words_format("%s/s", words_bytes(value->real).text);
    case COLUMN_NUMBER:
        return number_words(value->real);
    case COLUMN_RANKS:
        return words_rank_list(value->ranks.items, value->ranks.count);
    default:
        return (struct words){""};
    }
}

static void buffer_cell(struct printer *printer, const struct table_column *column,
                        struct value value)
{
    struct text_state *state = printer->state;
    value.known &= column->title != NULL;
    struct words figure = value.known ? figure_words(column->type, &value) : (struct words){"-"};
    if (value.known && value.estimated)
        figure = words_format("~%s", figure.text);
    const char *text = value.known && column_is_text(column->type)
                           ? printer_escape(printer, value.text)
                           : figure.text;
    printer_check(printer,
                  array_push(&state->cells, (struct text_cell){value, state->texts.count}));
    printer_check(printer, bytes_append(&state->texts, text, strlen(text) + 1));
}

static char *cell_text(const struct text_state *state, const struct text_cell *cell)
{
    return (char *)state->texts.items + cell->text;
}

static bool is_left_aligned(enum column_type type)
{
    return column_is_text(type) || type == COLUMN_RANKS || type == COLUMN_BAR;
}

static size_t first_column(const struct table *table)
{
    size_t first = 0;
    while (!table->columns[first].title)
        first++;
    return first;
}

static void measure_columns(struct text_state *state, const struct table *table)
{
    size_t first = first_column(table);
    for (size_t i = 0; i < state->cells.count; i++) {
        const struct text_cell *cell = &state->cells.items[i];
        size_t at = i % table->column_count;
        const struct table_column *column = &table->columns[at];
        if (!cell->value.known && at != first)
            continue;
        unsigned title = at == first ? fdim(strlen(table->title), INDENT) : strlen(column->title);
        unsigned own =
            column->type == COLUMN_BAR ? BAR_WIDTH : text_width(cell_text(state, cell), SIZE_MAX);
        state->widths[at] = fmax(state->widths[at], fmax(title, fmin(own, WIDEST_PADDING)));
        state->shown[at] = !state->dropped[at];
    }
}

/* Narrows the widest columns of text until the table fits, but none below its least width. */
static bool narrow_columns(struct text_state *state, const struct table *table, unsigned limit,
                           const unsigned *least)
{
    for (;;) {
        unsigned total = 0, *widest = NULL;
        for (size_t i = 0; i < table->column_count; i++) {
            unsigned *width = &state->widths[i];
            total += state->shown[i] ? GAP + *width : 0;
            if (column_is_text(table->columns[i].type) && (!widest || *width > *widest) &&
                *width > fmax(least[i], fmax(NARROWEST_CUT, strlen(table->title))))
                widest = width;
        }
        if (total <= limit || !widest)
            return total <= limit;
        --*widest;
    }
}

/* The width of a cell that has lost all that `shortener` takes. */
static unsigned shortest_width(const char *text, enum column_type type,
                               void (*shortener)(char *, enum column_type, unsigned))
{
    char *copy = strdup(text);
    if (!copy)
        return NARROWEST_CUT;
    shortener(copy, type, 0);
    unsigned width = text_width(copy, SIZE_MAX);
    free(copy);
    return width;
}

/* Drops the last column of figures, unless it is the only one or the header is out. */
static bool drop_column(struct text_state *state, const struct table *table)
{
    size_t last = 0, figures = 0;
    for (size_t i = first_column(table) + 1; i < table->column_count; i++)
        if (state->shown[i] && !column_is_text(table->columns[i].type)) {
            last = i;
            figures++;
        }
    if (figures < 2 || state->has_header)
        return false;
    state->shown[last] = false;
    state->dropped[last] = true;
    return true;
}

/* No word is cut in one column while another has namespaces or folders to spare. */
static void fit_columns(struct text_state *state, const struct table *table, unsigned limit)
{
    unsigned uncut[TABLE_MAX_COLUMNS] = {0}, cut[TABLE_MAX_COLUMNS] = {0}, whole[TABLE_MAX_COLUMNS];
    for (size_t i = 0; i < state->cells.count; i++) {
        size_t at = i % table->column_count;
        enum column_type type = table->columns[at].type;
        const char *text = cell_text(state, &state->cells.items[i]);
        if (!column_is_text(type))
            continue;
        uncut[at] =
            fmax(uncut[at], type == COLUMN_PROSE ? 2 * NARROWEST_CUT
                                                 : shortest_width(text, type, shorten_gently));
        cut[at] = fmax(cut[at], shortest_width(text, type, shorten));
    }
    memcpy(whole, state->widths, sizeof whole);
    while (!narrow_columns(state, table, limit, uncut) &&
           !narrow_columns(state, table, limit, cut) && drop_column(state, table))
        memcpy(state->widths, whole, sizeof whole);
    for (size_t i = 0; i < state->cells.count; i++) {
        size_t at = i % table->column_count;
        if (state->shown[at] && column_is_text(table->columns[at].type))
            shorten(cell_text(state, &state->cells.items[i]), table->columns[at].type,
                    state->widths[at]);
    }
}

/* Spaces are held back until something follows them, so that no line ends in any. */
static void put_padded(struct printer *printer, const char *text, unsigned width, bool left,
                       unsigned *pending)
{
    unsigned own = text_width(text, SIZE_MAX), padding = fdim(width, own);
    if (!*text) {
        *pending += width;
        return;
    }
    fprintf(printer->stream, "%*s", *pending + (left ? 0 : padding), "");
    fputs(text, printer->stream);
    *pending = left ? padding : 0;
}

static void put_header(struct printer *printer, const struct table *table)
{
    struct text_state *state = printer->state;
    size_t first = first_column(table);
    put_heading(printer, STYLE_BOLD, table->title);
    drawing_style(printer, STYLE_FAINT);
    unsigned pending = fdim(INDENT + state->widths[first], strlen(table->title));
    for (size_t i = first + 1; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (!state->shown[i])
            continue;
        pending += GAP;
        if (strcmp(column->title, BAR_LEGEND) == 0) {
            fprintf(printer->stream, "%*s", pending, "");
            drawing_bar_legend(printer);
        } else {
            put_padded(printer, column->title, state->widths[i], is_left_aligned(column->type),
                       &pending);
        }
    }
    drawing_style(printer, STYLE_PLAIN);
    putc('\n', printer->stream);
}

static void put_line(struct printer *printer, const struct table *table,
                     const struct text_cell *cells)
{
    struct text_state *state = printer->state;
    unsigned pending = 0;
    for (size_t first = first_column(table), i = first; i < table->column_count; i++) {
        enum column_type type = table->columns[i].type;
        if (!state->shown[i])
            continue;
        pending += GAP;
        if (type != COLUMN_BAR) {
            put_padded(printer, cell_text(state, &cells[i]), state->widths[i],
                       i == first || is_left_aligned(type), &pending);
        } else if (cells[i].value.known && drawing_bar_length(cells[i].value.bar)) {
            fprintf(printer->stream, "%*s", pending, "");
            drawing_bar(printer, cells[i].value.bar);
            pending = BAR_WIDTH - drawing_bar_length(cells[i].value.bar);
        } else {
            pending += BAR_WIDTH;
        }
    }
    putc('\n', printer->stream);
}

static trace_status drop_offsets(const struct text_state *state, const struct table *table)
{
    char **texts;
    TRACE_TRY(allocate_items(texts, state->cells.count));
    for (size_t i = 0; i < state->cells.count; i++)
        if (column_is_text(table->columns[i % table->column_count].type))
            texts[i] = cell_text(state, &state->cells.items[i]);
    trace_status status =
        offsets_drop(texts, state->cells.count / table->column_count, table->column_count);
    free(texts);
    return status;
}

static void put_rows(struct printer *printer, const struct table *table)
{
    struct text_state *state = printer->state;
    /* Only with all rows at hand is it known which would read the same. */
    if (!state->has_header && state->cells.count < BATCH_ROWS * table->column_count)
        printer_check(printer, drop_offsets(state, table));
    measure_columns(state, table);
    if (printer->brief || table->always_fits)
        fit_columns(state, table, printer->width);
    if (!state->has_header)
        put_header(printer, table);
    state->has_header = true;
    for (size_t i = 0; i < state->cells.count; i += table->column_count)
        put_line(printer, table, &state->cells.items[i]);
}

static void put_record(struct printer *printer, const struct table *table)
{
    struct text_state *state = printer->state;
    int width = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (state->cells.items[i].value.known)
            width = fmax(width, strlen(table->columns[i].title));
    put_heading(printer, STYLE_BOLD, table->title);
    putc('\n', printer->stream);
    for (size_t i = 0; i < table->column_count; i++)
        if (state->cells.items[i].value.known)
            fprintf(printer->stream, "%*s%-*s%s\n", INDENT, "", width + GAP,
                    table->columns[i].title, cell_text(state, &state->cells.items[i]));
}

static void flush(struct printer *printer, const struct table *table)
{
    struct text_state *state = printer->state;
    if (printer->status == TRACE_OK && state->cells.count && table->column_count)
        (table->shape == TABLE_RECORD ? put_record : put_rows)(printer, table);
    state->cells.count = state->texts.count = 0;
}

static void text_begin(struct printer *printer, const struct table *table)
{
    (void)table;
    struct text_state *state = printer->state;
    memset(state->widths, 0, sizeof state->widths);
    memset(state->shown, 0, sizeof state->shown);
    memset(state->dropped, 0, sizeof state->dropped);
    state->has_header = false;
}

static void text_row(struct printer *printer, const struct table *table, const struct value *values)
{
    for (size_t i = 0; i < table->column_count; i++)
        buffer_cell(printer, &table->columns[i], values[i]);
    if (table->shape == TABLE_RECORD || (printer->rows + 1) % BATCH_ROWS == 0)
        flush(printer, table);
}

static void text_end(struct printer *printer, const struct table *table)
{
    flush(printer, table);
    if (printer->rows == 0 && !printer->brief && !table->holds_table) {
        put_heading(printer, STYLE_BOLD, table->title);
        fputs(": none\n", printer->stream);
    }
}

/* A number and its unit count as one word, so that no line breaks between them. */
static size_t word_length(const char *text)
{
    static const char *const units[] = {"s", "ms", "us", "ns", "B", "KiB", "MiB", "GiB", "TiB"};
    size_t length = strcspn(text, " ");
    if (length == 0 || !text[length] || !isdigit((unsigned char)text[length - 1]))
        return length;
    const char *next = text + length + 1;
    for (size_t i = 0, letters = strcspn(next, " .,:/)"); i < COUNT_OF(units); i++)
        if (strlen(units[i]) == letters && strncmp(next, units[i], letters) == 0)
            return length + 1 + strcspn(next, " ");
    return length;
}

/* The length of the words that fit in `room` columns, or of the first if even that does not. */
static size_t line_length(const char *text, unsigned room)
{
    size_t length = word_length(text);
    while (text[length]) {
        size_t longer = length + 1 + word_length(text + length + 1);
        if (text_width(text, longer) > room)
            break;
        length = longer;
    }
    return length;
}

static void text_prose(struct printer *printer, enum prose_style style, const char *label,
                       const char *raw)
{
    if (style == PROSE_HEADING || style == PROSE_ALERT) {
        put_heading(printer, style == PROSE_ALERT ? STYLE_ALERT : STYLE_BOLD, raw);
        putc('\n', printer->stream);
        return;
    }
    int margin = strlen(label) + (*label != '\0');
    unsigned room = fdim(printer->width, INDENT + margin);
    for (const char *text = printer_escape(printer, raw); *text; label = "") {
        size_t length = line_length(text, room);
        drawing_style(printer, style == PROSE_ASIDE ? STYLE_FAINT : STYLE_PLAIN);
        fprintf(printer->stream, "%*s%-*s%.*s", INDENT, "", margin, label, (int)length, text);
        drawing_style(printer, STYLE_PLAIN);
        putc('\n', printer->stream);
        text += length + strspn(text + length, " ");
    }
}

static void text_heat_map(struct printer *printer, const struct heat_map *map)
{
    put_heading(printer, STYLE_BOLD, map->title);
    putc('\n', printer->stream);
    drawing_heat_map(printer, map);
}

static void text_open(struct printer *printer)
{
    printer->state = calloc(1, sizeof(struct text_state));
    if (!printer->state)
        printer_check(printer, trace_no_memory());
}

static void text_close(struct printer *printer)
{
    struct text_state *state = printer->state;
    if (!state)
        return;
    array_free(&state->cells);
    array_free(&state->texts);
    free(state);
}

const struct format format_text = {.name = "text",
                                   .for_people = true,
                                   .open = text_open,
                                   .begin = text_begin,
                                   .row = text_row,
                                   .end = text_end,
                                   .prose = text_prose,
                                   .heat_map = text_heat_map,
                                   .close = text_close};
