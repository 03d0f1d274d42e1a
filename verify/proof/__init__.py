"""Puts the checkers' verdicts together, and says what each claim rests on."""
