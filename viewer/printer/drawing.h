/* Colours, bars and heat maps for the text format. They also read without colour, and in ASCII. */
#ifndef MPITRACE_PRINTER_DRAWING_H
#define MPITRACE_PRINTER_DRAWING_H

#include "trace/diagnosis/words.h"
#include "viewer/printer/printer.h"

enum ink { INK_PLAIN, INK_BOLD, INK_FAINT, INK_ALERT, INK_COMPUTE, INK_MPI, INK_WAITING };

enum { BAR_WIDTH = 24 };

void drawing_ink(const struct printer *printer, enum ink ink);

/* In columns: BAR_WIDTH at most. */
unsigned drawing_bar_length(const float parts[BAR_PARTS]);
void drawing_bar(const struct printer *printer, const float parts[BAR_PARTS]);

/* As wide as BAR_LEGEND. */
void drawing_bar_legend(const struct printer *printer);

void drawing_heat_map(const struct printer *printer, const struct heat_map *map);

#endif
