"""The entry points of elaboration."""

from maskc.compiler.frontend.elaborate import blocks, expressions, in_place, statements
from maskc.compiler.frontend.resolve.frames import Walker

WALKER = Walker(expressions.reference, in_place.into, statements.statement, blocks.function_body)
