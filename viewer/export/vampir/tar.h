/* OTF2 cannot compress, and has a file for each location, so a compressed cut is a tar file. */
#ifndef MPITRACE_EXPORT_VAMPIR_TAR_H
#define MPITRACE_EXPORT_VAMPIR_TAR_H

#include <stdio.h>

#include "trace/base/status.h"

/* Writes the files below `folder` as those of a folder called `name`. */
trace_status tar_write(const char *folder, const char *name, FILE *stream);

#endif
