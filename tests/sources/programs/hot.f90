! Plants a hot subroutine, and prints its CPU time.
module physics
  implicit none
contains
  subroutine relax(field)
    real(8), intent(inout) :: field(:)
    integer :: sweep, i
    do sweep = 1, 200
      do i = 2, size(field)
        field(i) = 0.5d0 * field(i - 1) + 1
      end do
    end do
  end subroutine
end module

program hot
  use mpi
  use physics
  implicit none
  real(8) :: field(5000) = 1, began, now
  integer :: error
  call MPI_Init(error)
  call cpu_time(began)
  now = began
  do while (now < began + 0.3d0)
    call relax(field)
    call cpu_time(now)
  end do
  print '(a, f8.4)', 'relax ', now - began
  began = now
  do while (now < began + 0.1d0)
    call cpu_time(now)
  end do
  call MPI_Finalize(error)
  if (field(5000) < 0) stop 1
end program
