/* The calls that make and free communicators. To OTF2 each is a collective. */
#ifndef MPITRACE_MPI_CONSTRUCTOR_H
#define MPITRACE_MPI_CONSTRUCTOR_H

#include "pmpi/mpi/collective.h"

struct construction {
    struct comm *parent; /* NULL if only the new communicator's members take part */
    struct comm_origin origin;
    bool is_recorded, is_valid;
    struct comm_join join;
};

/* Before a constructor that is collective over `handle`. */
struct construction constructor_begin(struct mpi_call *call, MPI_Comm handle);

/* Before one that only the members call. `tag` tells apart those that threads make at once. */
struct construction constructor_begin_among_members(struct mpi_call *call, MPI_Comm handle,
                                                    uint64_t tag);
struct construction constructor_begin_from_groups(struct mpi_call *call, const char *tag);

/*
 * Before one that joins two groups, each of which calls it over a communicator of its own.
 * constructor_leave_joining() must follow, whatever the result.
 */
struct construction constructor_begin_joining(struct mpi_call *call, MPI_Comm local, int leader);
void constructor_leave_joining(void);

/* After it has succeeded. The arguments other than `made` count on the leader only. */
void constructor_end_over_peer(struct mpi_call *call, struct construction *construction,
                               MPI_Comm peer, int remote_leader, int tag, MPI_Comm made);
void constructor_end_over_port(struct mpi_call *call, struct construction *construction,
                               const char *port, MPI_Comm made);

/* After any other has succeeded. */
void constructor_end(struct mpi_call *call, const struct construction *construction, MPI_Comm made);
void constructor_end_duplicate(struct mpi_call *call, const struct construction *construction,
                               MPI_Comm made);

struct destruction {
    MPI_Comm handle;
    struct comm *comm;
};

struct destruction destructor_begin(struct mpi_call *call, const MPI_Comm *handle);

/* Only now is the communicator forgotten: its attributes' callbacks may have used it. */
void destructor_end(struct mpi_call *call, struct destruction destruction);

#endif
