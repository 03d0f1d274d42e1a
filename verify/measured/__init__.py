"""Fixed-versus-random tests on traces from a board.

sources   reads the files, a batch at a time
test      the t of the mean and of the variance, and their peaks
"""
