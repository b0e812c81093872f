program coarray
    implicit none
    integer :: box[*], total

    box[modulo(this_image(), num_images()) + 1] = this_image()
    sync all
    total = box
    call co_sum(total)
    if (total /= num_images() * (num_images() + 1) / 2) error stop
    print '(a)', 'passed'
end program
