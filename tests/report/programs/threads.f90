! Some cases of threads.c.
module cases
  use iso_c_binding
  use omp_lib
  implicit none
  double precision, parameter :: long = 0.15d0
  double precision :: worked(0:63)
  interface
    integer(c_int) function usleep(microseconds) bind(c)
      import
      integer(c_int), value :: microseconds
    end function
  end interface
contains
  subroutine work(seconds)
    double precision, intent(in) :: seconds
    double precision :: start
    start = omp_get_wtime()
    if (usleep(int(seconds * 1d6, c_int)) /= 0) error stop
    worked(omp_get_thread_num()) = worked(omp_get_thread_num()) + omp_get_wtime() - start
  end subroutine

  subroutine step(name, mended)
    character(*), intent(in) :: name
    logical, intent(in) :: mended
    integer :: cell
    if (mended .or. name == "uneven") then
      !$omp parallel do ! /* uneven */
      do cell = 1, omp_get_max_threads()
        call work(merge(long, long / 16, mended .or. cell == 2))
      end do
    else if (name == "serial") then
      call work(long)
      !$omp parallel ! /* serial */
      call work(long / 16)
      !$omp end parallel
    else
      !$omp parallel
      call work(0d0)
      !$omp critical ! /* critical */
      call work(long / 2)
      !$omp end critical
      !$omp end parallel
    end if
  end subroutine
end module

program threads
  use mpi
  use cases
  implicit none
  integer :: provided, error, run, i
  character(16) :: name
  double precision :: start
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  do run = 0, 2 * command_argument_count() - 1
    call get_command_argument(1 + run / 2, name)
    worked = 0
    start = omp_get_wtime()
    do i = 1, 2
      call step(name, mod(run, 2) == 1)
    end do
    print "(f8.6)", sum(worked) / ((omp_get_wtime() - start) * omp_get_max_threads())
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
  call MPI_Finalize(error)
end program
