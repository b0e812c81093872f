"""What the end-to-end tests share: the installed product, the MPIs, and second opinions."""
