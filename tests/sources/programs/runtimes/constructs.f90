! What Fortran adds: its own names for the locks, and workshare.
subroutine in_fortran() bind(c)
  use iso_c_binding
  use omp_lib
  implicit none
  interface
    subroutine tally(construct) bind(c)
      import
      character(kind=c_char) :: construct(*)
    end subroutine
    subroutine tally_part(thread) bind(c)
      import
      integer(c_int), value :: thread
    end subroutine
    subroutine expect(what, found, wanted) bind(c)
      import
      character(kind=c_char) :: what(*)
      integer(c_long), value :: found, wanted
    end subroutine
  end interface
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  integer(c_long) :: total, values(12)
  integer :: i

  total = 0
  call omp_init_lock(lock)
  call omp_init_nest_lock(nest)
  !$omp parallel num_threads(2) private(i)
  call tally_part(omp_get_thread_num())
  !$omp workshare
  values = 2
  !$omp end workshare
  call omp_set_lock(lock)
  total = total + sum(values)
  call omp_unset_lock(lock)
  do while (.not. omp_test_lock(lock))
  end do
  total = total + 1
  call omp_unset_lock(lock)
  call omp_set_nest_lock(nest)
  call expect("the lock's depth" // c_null_char, int(omp_test_nest_lock(nest), c_long), 2_c_long)
  call omp_unset_nest_lock(nest)
  call omp_unset_nest_lock(nest)
  do i = 1, 4
    call tally("lock" // c_null_char)
  end do
  !$omp critical (in_fortran_only)
  call tally("critical" // c_null_char)
  !$omp end critical (in_fortran_only)
  !$omp task
  call tally("task" // c_null_char)
  !$omp end task
  !$omp end parallel
  call expect("the total" // c_null_char, total, 50_c_long)
end subroutine
