! The same calls through mpif.h, the mpi module (-DUSE_MPI) or mpi_f08 (-DUSE_F08), on two ranks.
program bindings
#if defined(USE_F08)
    use mpi_f08
    implicit none
    type(MPI_Request) :: requests(2)
    type(MPI_Comm) :: comm
#else
#if defined(USE_MPI)
    use mpi
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    integer :: requests(2), comm
#endif
    integer :: error, rank, ranks, step, outgoing(10), incoming(10)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
    outgoing = rank
    do step = 1, 3
        call MPI_Irecv(incoming, 10, MPI_INTEGER, 1 - rank, 0, comm, requests(1), error)
        call MPI_Isend(outgoing, 5, MPI_INTEGER, 1 - rank, 0, comm, requests(2), error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
        call first()
        call second()
    end do
    call MPI_Sendrecv(outgoing(1:10:2), 5, MPI_INTEGER, 1 - rank, 0, incoming, 10, MPI_INTEGER, &
                      1 - rank, 0, comm, MPI_STATUS_IGNORE, error)
    print '(a, 2(1x, i0), a)', 'sent', rank, 1 - rank, ' 4 80'
    call MPI_Allgatherv(outgoing, 1, MPI_INTEGER, incoming, [1, 1], [0, 1], MPI_INTEGER, comm, error)
    if (incoming(2) /= 1) error stop
    call MPI_Comm_free(comm, error)
    call MPI_Finalize(error)
contains
    subroutine first()
        call MPI_Barrier(comm, error)
    end subroutine

    subroutine second()
        call MPI_Barrier(comm, error)
    end subroutine
end program
