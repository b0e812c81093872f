! Writes three files and reads each back whole. One is opened before MPI_Init.
program files
  use mpi
  implicit none
  integer :: error, i, binary
  real(8) :: value, field(5000)
  character(40) :: text
  open(11, file='early')
  call MPI_Init(error)
  open(10, file='text')
  do i = 1, 5000
    write(10, '(ES24.16)') i / 3d0 ! the formatting line
    write(text, *) i
    write(11, *) i
  end do
  write(10, '(F5.1)') with_mpi()
  flush(10)
  rewind(10)
  do i = 1, 5001
    read(10, *) value
  end do
  read(10, *, iostat=error) value
  if (error == 0) stop 1
  close(10)
  close(11)
  field = 1
  open(newunit=binary, file='binary', form='unformatted', access='stream')
  write(binary) field
  write(binary) value
  read(binary, pos=1) field, value
  close(binary)
  open(12, file='missing', status='old', iostat=error)
  print '(A)', 'printed'
  call MPI_Finalize(error)
contains
  real function with_mpi()
    integer :: ignored
    call MPI_Barrier(MPI_COMM_WORLD, ignored)
    with_mpi = 1
  end function
end program
