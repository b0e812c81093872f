! Prints the nanoseconds of one unformatted WRITE, in the best round.
program file_calls
  use mpi
  implicit none
  integer, parameter :: count = 2000
  integer :: error, round, i
  integer(8) :: began, ended, rate, best
  call MPI_Init(error)
  open(10, file='file', form='unformatted', access='stream')
  best = huge(best)
  do round = 1, 200
    call system_clock(began, rate)
    do i = 1, count
      write(10) i
    end do
    call system_clock(ended)
    best = min(best, ended - began)
  end do
  print '(A, F0.1)', 'ns ', 1d9 * best / rate / count
  call MPI_Finalize(error)
end program
