! Narrows the arguments and calls the usual binding, as Intel MPI's libmpi_ilp64 does.
subroutine MPI_Barrier(comm, error)
  implicit none
  integer(8) :: comm, error
  integer(4) :: narrow_error
  call PMPI_Barrier(int(comm, 4), narrow_error)
  error = narrow_error
end subroutine
