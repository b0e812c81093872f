/* A number without a unit, as the text gives it in a table or a sentence. */
#ifndef MPITRACE_PRINTER_NUMBERS_H
#define MPITRACE_PRINTER_NUMBERS_H

#include <math.h>

#include "trace/diagnosis/words.h"

/* 12.35, 0.042, 0.000012: a small one keeps two digits, down to a ten-millionth. */
static inline struct words number_words(double number)
{
    double size = fabs(number);
    return words_format("%.*f", size < 0.0995 && size >= 1e-7 ? 1 - (int)floor(log10(size)) : 2,
                        number);
}

#endif
