#include "viewer/printer/drawing.h"

#include <inttypes.h>
#include <string.h>

#include "trace/base/order.h"

enum { SHADES = 4, SHADE_STEP = 4 };

static const char CORNER[] = "from \\ to";

void drawing_style(const struct printer *printer, enum text_style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "0",      [STYLE_BOLD] = "0;1",     [STYLE_FAINT] = "0;2",
        [STYLE_ALERT] = "0;1;31", [STYLE_COMPUTE] = "0;34", [STYLE_MPI] = "0;36",
        [STYLE_WAITING] = "0;33"};
    if (printer->colour)
        fprintf(printer->stream, "\033[%sm", codes[style]);
}

static void draw_part(const struct printer *printer, enum bar_part part, unsigned length)
{
    static const char *const glyphs[][BAR_PARTS] = {{"#", "=", "."}, {"█", "▒", "░"}};
    drawing_style(printer, STYLE_COMPUTE + part);
    while (length--)
        fputs(glyphs[printer->unicode][part], printer->stream);
    drawing_style(printer, STYLE_PLAIN);
}

static unsigned end_of_parts(const float *parts, unsigned count)
{
    double sum = 0;
    while (count--)
        sum += fmaxf(parts[count], 0);
    return lround(fmin(sum, 1) * BAR_WIDTH);
}

unsigned drawing_bar_length(const float parts[BAR_PARTS])
{
    return end_of_parts(parts, BAR_PARTS);
}

void drawing_bar(const struct printer *printer, const float parts[BAR_PARTS])
{
    for (enum bar_part part = 0; part < BAR_PARTS; part++)
        draw_part(printer, part, fdim(end_of_parts(parts, part + 1), end_of_parts(parts, part)));
}

void drawing_bar_legend(const struct printer *printer)
{
    static const char *const names[] = {" compute  ", " MPI  ", " waiting"};
    for (enum bar_part part = 0; part < BAR_PARTS; part++) {
        draw_part(printer, part, 1);
        drawing_style(printer, STYLE_FAINT);
        fputs(names[part], printer->stream);
    }
    drawing_style(printer, STYLE_PLAIN);
}

/* Shade 0 is the darkest, and each further one stands for SHADE_STEP times less. */
static void draw_shade(const struct printer *printer, unsigned shade)
{
    static const char *const glyphs[][SHADES] = {{"##", "++", "--", "::"},
                                                 {"██", "▓▓", "▒▒", "░░"}};
    drawing_style(printer, STYLE_MPI);
    fputs(glyphs[printer->unicode][shade], printer->stream);
    drawing_style(printer, STYLE_PLAIN);
}

static void draw_cell(const struct printer *printer, bool used, double bytes, double most)
{
    if (!used) {
        drawing_style(printer, STYLE_FAINT);
        fputs(printer->unicode ? " ·" : " .", printer->stream);
        drawing_style(printer, STYLE_PLAIN);
        return;
    }
    unsigned shade = 0;
    for (; shade + 1 < SHADES && bytes * SHADE_STEP <= most; shade++)
        most /= SHADE_STEP;
    draw_shade(printer, shade);
}

static struct words bin_label(const struct heat_map *map, uint32_t bin)
{
    uint32_t first = bin * map->ranks_per_bin, last = first + map->ranks_per_bin - 1;
    last = earlier(last, map->ranks - 1);
    return first == last ? words_format("%" PRIu32, first)
                         : words_format("%" PRIu32 "-%" PRIu32, first, last);
}

/* Names as many columns as there is room for. */
static void draw_column_labels(const struct printer *printer, const struct heat_map *map,
                               int margin)
{
    int digits = strlen(words_format("%" PRIu32, map->ranks - 1).text), every = digits / 2 + 1;
    drawing_style(printer, STYLE_FAINT);
    fprintf(printer->stream, "  %*s ", margin, CORNER);
    for (uint32_t bin = 0; bin < map->bins; bin += every)
        fprintf(printer->stream, " %-*" PRIu32, bin + every < map->bins ? 2 * every - 1 : 0,
                bin * map->ranks_per_bin);
    drawing_style(printer, STYLE_PLAIN);
    putc('\n', printer->stream);
}

static void draw_scale(const struct printer *printer, double most)
{
    for (unsigned shade = 0; shade < SHADES && (most >= 1 || !shade); shade++, most /= SHADE_STEP) {
        fputs("  ", printer->stream);
        draw_shade(printer, shade);
        fprintf(printer->stream, " %s%s", shade ? "" : "up to ", words_bytes(most).text);
    }
    putc('\n', printer->stream);
}

void drawing_heat_map(const struct printer *printer, const struct heat_map *map)
{
    uint64_t most = 0;
    int margin = strlen(CORNER);
    for (uint32_t from = 0; from < map->bins; from++) {
        margin = fmax(margin, strlen(bin_label(map, from).text));
        for (uint32_t to = 0; to < map->bins; to++)
            most = later(most, map->bytes[from][to]);
    }
    draw_column_labels(printer, map, margin);
    for (uint32_t from = 0; from < map->bins; from++) {
        fprintf(printer->stream, "  %*s ", margin, bin_label(map, from).text);
        for (uint32_t to = 0; to < map->bins; to++)
            draw_cell(printer, map->used[from][to], map->bytes[from][to], most);
        putc('\n', printer->stream);
    }
    draw_scale(printer, most);
    if (map->ranks_per_bin == 1)
        return;
    drawing_style(printer, STYLE_FAINT);
    fprintf(printer->stream, "  A cell shows the heaviest of its %" PRIu32 " by %" PRIu32 " pairs.",
            map->ranks_per_bin, map->ranks_per_bin);
    drawing_style(printer, STYLE_PLAIN);
    putc('\n', printer->stream);
}
