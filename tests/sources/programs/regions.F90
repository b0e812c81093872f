! The scenario `steps` of regions.c, with the installed module.
#include <mpitrace.f90>

program regions
  use mpi
  use mpitrace
  implicit none
  integer :: error, step
  character(20) :: padded = 'solve'
  call mpitrace_region_begin('all')
  call mpitrace_region_begin('set-up')
  call MPI_Init(error)
  call mpitrace_region_end('set-up')
  do step = 1, 5
    call mpitrace_step_begin('step')
    call mpitrace_region_begin(padded)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call mpitrace_region_end('solve')
    call mpitrace_step_end('step')
  end do
  print '(a)', 'done'
  call MPI_Finalize(error)
  call mpitrace_region_end('all')
end program
