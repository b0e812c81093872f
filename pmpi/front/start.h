/* What the front must learn before the program runs. */
#ifndef MPITRACE_FRONT_START_H
#define MPITRACE_FRONT_START_H

/* The front's constructor. Call it before any section: another library's may have run first. */
void start_front(void);

/* In a section, before the front first does real work: see pmpi/guest/imports.h. */
void start_bind_imports(void);

/* The absolute path of the folder with the back ends. */
const char *start_backend_folder(void);

/* That of the library which NVTX and Kokkos can load as their tool. */
const char *start_annotations_library(void);

#endif
