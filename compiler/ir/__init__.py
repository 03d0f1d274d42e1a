"""The intermediate representation that the compiler and the checkers share."""
