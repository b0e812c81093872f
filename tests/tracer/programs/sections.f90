! Sends strided sections of 5, 50 and 500 doubles. A binding makes and frees a datatype for each.
program sections
  use mpi_f08
  implicit none
  real(8) :: sent(1000), received(1000)
  integer :: rank, count, tag
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  sent = 1
  do tag = 0, 2
    count = 5 * 10**tag
    if (rank == 0) then
      call MPI_Send(sent(1:2*count:2), count, MPI_DOUBLE_PRECISION, 1, tag, MPI_COMM_WORLD)
      print '(a, i0)', 'sent 0 1 1 ', 8 * count
    else
      call MPI_Recv(received, 1000, MPI_DOUBLE_PRECISION, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    end if
  end do
  call MPI_Finalize()
end program
