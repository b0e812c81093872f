/* What a program shares with counting_mpi.c. */
#ifndef MPITRACE_TESTS_COUNTING_MPI_H
#define MPITRACE_TESTS_COUNTING_MPI_H

enum { LARGEST_SHORT_SEARCH = 8 };

struct counting_mpi {
    long steps;
    long long_searches; /* for a rank, in a group larger than LARGEST_SHORT_SEARCH */
    enum { STORED_AS_USUAL, STORED_AS_NAMES, STORED_IN_REVERSE } storage; /* of MPI_Comm_group's */
};

#endif
