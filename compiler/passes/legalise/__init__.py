"""From the share IR to the machine IR. What an operation becomes keeps that operation's label."""
