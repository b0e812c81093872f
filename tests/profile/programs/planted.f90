! Prints the CPU time of its one hot subroutine.
module physics
    implicit none
contains
    subroutine relax(seconds)
        real, intent(out) :: seconds
        real :: began, now
        integer, volatile :: cell
        integer :: i
        call cpu_time(began)
        seconds = 0
        do while (seconds < 0.6)
            do i = 1, 2000000
                cell = i
            end do
            call cpu_time(now)
            seconds = now - began
        end do
    end subroutine
end module

program planted
    use mpi
    use physics
    implicit none
    integer :: error
    real :: seconds
    call MPI_Init(error)
    call relax(seconds)
    print *, seconds
    call MPI_Finalize(error)
end program
