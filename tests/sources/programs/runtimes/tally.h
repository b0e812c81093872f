/* The programs count their own constructs, for the tests to compare with the trace. */
#ifndef TALLY_H
#define TALLY_H

#ifdef __cplusplus
extern "C" {
#endif

/* Counts only between MPI_Init and MPI_Finalize. */
void tally(const char *construct);

/* At the start of a region's body. */
void tally_part(int thread);

/* Ends the program unless they are equal. */
void expect(const char *what, long found, long wanted);

/* As dlopen(), but ends the program if that fails. */
void *open_library(const char *path, int flags);

#ifdef __cplusplus
}
#endif

#endif
