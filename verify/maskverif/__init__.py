"""maskVerif's language, in both directions, and its program as a second opinion."""
