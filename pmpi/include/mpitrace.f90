! Marks named, nested regions and steps of a Fortran program. Compile this file with the program:
! there is no library to link, and a marker does nothing unless the program runs under mpitrace.
!
!     use mpitrace
!     call mpitrace_step_begin('time step')
!     call mpitrace_region_begin('solver')
!     ...
!     call mpitrace_region_end('solver')
!     call mpitrace_step_end('time step')
module mpitrace
  use, intrinsic :: iso_c_binding, only: c_char, c_intptr_t, c_null_char
  implicit none
  private
  public :: mpitrace_region_begin, mpitrace_region_end, mpitrace_step_begin, mpitrace_step_end

  ! mpitrace.h explains these numbers and the two hooks.
  integer(c_intptr_t), parameter :: mark_region = 1744, mark_step = 1745, mark_end = 1746
  integer, parameter :: longest_name = 255

  interface
    subroutine hook_enter(name, mark) bind(c, name='__cyg_profile_func_enter')
      import :: c_char, c_intptr_t
      character(kind=c_char), intent(in) :: name(*)
      integer(c_intptr_t), value :: mark
    end subroutine
    subroutine hook_exit(name, mark) bind(c, name='__cyg_profile_func_exit')
      import :: c_char, c_intptr_t
      character(kind=c_char), intent(in) :: name(*)
      integer(c_intptr_t), value :: mark
    end subroutine
  end interface

contains

  ! `recursive` keeps each thread's variables on its own stack.
  recursive subroutine mpitrace_mark(name, mark)
    character(*), intent(in) :: name
    integer(c_intptr_t), intent(in) :: mark
    character(kind=c_char, len=longest_name + 1) :: text
    integer :: length
    length = min(len_trim(name), longest_name)
    text(1:length) = name(1:length)
    text(length + 1:length + 1) = c_null_char
    call hook_enter(text, mark)
    call hook_exit(text, mark)
  end subroutine

  recursive subroutine mpitrace_region_begin(name)
    character(*), intent(in) :: name
    call mpitrace_mark(name, mark_region)
  end subroutine

  recursive subroutine mpitrace_region_end(name)
    character(*), intent(in) :: name
    call mpitrace_mark(name, mark_end)
  end subroutine

  ! A step is a region that is one pass through the program's main loop.
  recursive subroutine mpitrace_step_begin(name)
    character(*), intent(in) :: name
    call mpitrace_mark(name, mark_step)
  end subroutine

  recursive subroutine mpitrace_step_end(name)
    character(*), intent(in) :: name
    call mpitrace_mark(name, mark_end)
  end subroutine
end module
