! A comment names each construct's function.
subroutine run_fortran(count) bind(c)
    implicit none
    integer, value :: count
    integer :: i
    real, save :: values(8) = 0
    !$omp parallel do num_threads(2) ! parallel in run
    do i = 1, count
        values(i) = 2 * values(i)
    end do
    !$omp end parallel do
    !$omp parallel num_threads(2) ! parallel in run
    !$omp task ! task in run
    values(5) = values(6)
    values(7) = values(8)
    !$omp end task
    !$omp barrier ! barrier in run
    values(1) = 3
    !$omp end parallel
    values(2) = 0
end
