"""What names mean. Each file imports only those above it.

modules      a module and its items
loader       finds and parses modules; `use ... with` and `-D`
index        what an editor is told
frames       the scopes and the state in which a spec is elaborated
names        looks a name up
type_syntax  types and generics
constants    `const` and `assert`
"""
