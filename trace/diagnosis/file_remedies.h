/* What to advise about file I/O outside MPI, in the terms of the language or library in use. */
#ifndef MPITRACE_DIAGNOSIS_FILE_REMEDIES_H
#define MPITRACE_DIAGNOSIS_FILE_REMEDIES_H

#include "trace/analysis/io_results.h"

/* Whether a line's reads are those of a library that was asked to write. */
bool file_line_reads_to_write(const struct model *model, const struct file_line_row *line);

/* Whether its bytes could be text that the program converts in memory, where no call shows it. */
bool file_line_may_hide_text(const struct model *model, const struct file_line_row *line);

/* Whole sentences, for what a line's time goes into. */
const char *file_remedy_for(const struct model *model, const struct file_line_row *line,
                            enum io_cost cost);

/* The same for a line at which few ranks do the I/O of all. May be empty. */
const char *file_remedy_for_sharing(const struct model *model, const struct file_line_row *line);

#endif
