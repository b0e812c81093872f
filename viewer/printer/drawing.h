/* Colours, bars and heat maps for the text format. They also read without colour, and in ASCII. */
#ifndef MPITRACE_PRINTER_DRAWING_H
#define MPITRACE_PRINTER_DRAWING_H

#include "trace/diagnosis/words.h"
#include "viewer/printer/printer.h"

enum text_style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_ALERT,
    STYLE_COMPUTE,
    STYLE_MPI,
    STYLE_WAITING
};

enum { BAR_WIDTH = 24 };

void drawing_style(const struct printer *printer, enum text_style style);

/* In columns: BAR_WIDTH at most. */
unsigned drawing_bar_length(const float parts[BAR_PARTS]);
void drawing_bar(const struct printer *printer, const float parts[BAR_PARTS]);

/* As wide as BAR_LEGEND. */
void drawing_bar_legend(const struct printer *printer);

void drawing_heat_map(const struct printer *printer, const struct heat_map *map);

#endif
