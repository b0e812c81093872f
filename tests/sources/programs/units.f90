! Leaves its units open, and reads parts of the files `lines`, `records` and `blocks`.
module points
  implicit none
  type point
    integer :: x = 1
  end type
  interface write(formatted)
    module procedure write_point
  end interface
contains
  subroutine write_point(self, unit, how, widths, status, message)
    class(point), intent(in) :: self
    integer, intent(in) :: unit, widths(:)
    character(*), intent(in) :: how
    integer, intent(out) :: status
    character(*), intent(inout) :: message
    write(unit, '(A, 2I3)', iostat=status, iomsg=message) how, size(widths), self%x
  end subroutine
end module

program units
  use mpi
  use points
  implicit none
  integer :: error, i, number, field(100)
  character(8) :: word
  open(10, file='early')
  open(11, file='records', form='unformatted')
  write(11) (i, i = 1, 50000)
  write(11) (i, i = 1, 100)
  rewind(11)
  call MPI_Init(error)
  write(10, '(A)') 'one line'
  write(12, '("heading", /, I3)') 1
  write(12, '(A)', advance='no') 'no end'
  open(13, file='sequential', form='unformatted')
  write(13) (i, i = 1, 50000)
  write(13) 1
  open(14, file='direct', form='unformatted', access='direct', recl=40)
  do i = 1, 10
    write(14, rec=1 + mod(i, 2) * 1000) field(:10)
  end do
  open(15, file='lines')
  read(15, *) number
  read(15, '(A)') word
  backspace(15)
  read(15, '(A3)', advance='no') word(:3)
  read(11) number
  read(11) field
  open(16, file='blocks', form='unformatted', access='direct', recl=8)
  do i = 1, 5
    read(16, rec=1 + mod(i, 2) * 20000) number
  end do
  read(16, rec=1000000, iostat=error) number
  open(18, file='shared')
  !$omp parallel do num_threads(2)
  do i = 1, 2000
    write(18, '(I9)') i
  end do
  open(19, file='asynchronous', form='unformatted', access='stream', asynchronous='yes')
  write(19, asynchronous='yes') field
  close(19)
  open(17, file='cut')
  write(17, '(I3)') (i, i = 1, 10)
  rewind(17)
  read(17, *) number
  write(17, '(I3)') number
  open(20, file='outer')
  open(21, file='inner')
  write(21, *) 'start'
  do i = 1, 1000
    write(20, *) logged(i), point(i)
  end do
  flush(20)
  flush(21)
  call MPI_Finalize(error)
contains
  integer function logged(value)
    integer, intent(in) :: value
    write(word, '(I8)') value
    write(21, '(A)') word
    logged = value
  end function
end program
