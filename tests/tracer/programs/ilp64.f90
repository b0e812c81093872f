! Compiled with 8-byte integers, for Intel MPI's libmpi_ilp64 or a stand-in.
program ilp64
  implicit none
  integer :: error
  integer, parameter :: world = int(z'44000000') ! MPI_COMM_WORLD in the MPICH family
  call MPI_Init(error)
  call MPI_Barrier(world, error)
  call MPI_Finalize(error)
end program
