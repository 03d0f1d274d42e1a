"""Commands and reports: the only place that joins the compiler and the checkers."""
