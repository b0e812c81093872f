! Faults of Fortran programs: model CASE [--fixed], as cases.h describes.
program model
  use mpi
  use, intrinsic :: iso_c_binding, only: c_int, c_long
  implicit none
  interface
    integer(c_int) function clock_gettime(clock, time) bind(c)
      import :: c_int, c_long
      integer(c_int), value :: clock
      integer(c_long) :: time(2)
    end function
  end interface
  character(32) :: name
  integer :: rank, provided, error
  logical :: fixed

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call get_command_argument(1, name)
  fixed = command_argument_count() > 1
  select case (name)
  case ('snapshot')
    call snapshot()
  case ('boundaries')
    call boundaries()
  case default
    error stop 'no such case'
  end select
  call MPI_Finalize(error)

contains

  real(8) function cpu_milliseconds()
    integer(c_int), parameter :: of_this_thread = 3
    integer(c_long) :: time(2)
    if (clock_gettime(of_this_thread, time) /= 0) error stop 'clock_gettime'
    cpu_milliseconds = time(1) * 1d3 + time(2) / 1d6
  end function

  subroutine work(milliseconds)
    integer, intent(in) :: milliseconds
    integer, volatile :: count
    integer :: i
    real(8) :: start
    start = cpu_milliseconds()
    do while (cpu_milliseconds() < start + milliseconds)
      do i = 1, 50000
        count = i
      end do
    end do
  end subroutine

  ! Rank 0 saves a field as text.
  subroutine snapshot()
    real(8), save :: field(150000)
    integer :: unit
    call random_number(field)
    call work(120)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    if (rank == 0 .and. fixed) then
      open (newunit=unit, file='field', form='unformatted', access='stream')
      write (unit) field
      close (unit)
    else if (rank == 0) then
      open (newunit=unit, file='field')
      write (unit, '(4es25.16)') field ! /* snapshot */
      close (unit)
    end if
    call MPI_Barrier(MPI_COMM_WORLD, error) ! /* after the snapshot */
  end subroutine

  ! The loop over the interior has threads, but that over the boundaries was forgotten.
  subroutine boundaries()
    integer :: i
    do i = 1, merge(0, 12, fixed)
      call work(10)
    end do
    !$omp parallel do ! /* boundaries */
    do i = 1, merge(24, 12, fixed)
      call work(10)
    end do
  end subroutine
end program
