"""What to write in place of the forms that a user brings from Rust or C."""

from typing import NamedTuple

ASSERT = 'write `assert condition, "why";` for compile time, or `if !condition { fail; }`'
_VALUES = "pass the value itself; to change a caller's variable, declare `x: inout T`"
_BY_INDEX = "loop over the indices: `for i in 0..len(a)`"
_OTHER_ORDER = "count up from 0 and compute the index, like `let i = n - 1 - k;` or `2 * k`"
_POWER = "write `1 << n` for a power of two, or multiply in a loop"
_WRAPS = "words wrap by themselves: write "


class Form(NamedTuple):
    pattern: str
    """Over the tokens, each followed by a space, with `§` before the one that the grammar refused.
    The error points at the start of the match."""
    message: str
    hint: str


FORMS = (
    Form(r"§& ", "there are no references", _VALUES),
    Form(r"(?<=[;{}] )§\* ", "there are no pointers", "use an `inout` parameter by its name"),
    Form(r"(?<=let )mut (\( [^=]*)?§|(?<=let )\( [^=]*mut §", "there is no `mut`",
         "write `var` for a variable that changes"),
    Form(r"mut §", "there is no `mut`",
         "write `x: inout T` to change the caller's variable, or copy it with `var x = x;`"),
    Form(r"§pub ", "there is no `pub`",
         "every item is visible to other modules; `export fn` makes a function callable from C"),
    Form(r"pub §", "there is no `pub`", "every field is visible; the label is spelt `public`"),
    Form(r"§?: §?: < ", "there is no `::`", "generics follow the name directly: `f<3>(x)`"),
    Form(r"[ui]\d+ §?: §?: ", "a type has no items",
         "convert with `as`; all ones is `~0`, and the width is `bits<T>()`"),
    Form(r"§?: §?: ", "there is no `::`", "a path has dots: `use falcon.fpr;` and `fpr.mul(x, y)`"),
    Form(r"§?\.\. §?= ", "there is no `..=`", "a range excludes its end: write `low..high + 1`"),
    Form(r"(?<=in )\( [^{]*§\.\. ", "a range has no brackets and no methods", _OTHER_ORDER),
    Form(r"(?<=for )§[(&] |(?<=in )((?!\.\. )[^{ ]+ )+§\{ ", "`for` takes a range", _BY_INDEX),
    Form(r"(?<=, )§\.\. \w+ \} ", "a struct's value names every field",
         "copy the other one into a `var`, and assign to the fields that differ"),
    Form(r"loop \{ (\S+ )?§", "there is no `loop`", "write `while true { ... }`"),
    Form(r"match (§|\( [^{]*\{ §)", "there is no `match`", "write a chain of `if` and `else if`"),
    Form(r"assert ! \( .*§,|(?<![;{}] )§! \( |\w+ §! [(\[] ", "there are no macros", ASSERT),
    Form(r"(?<=const )§fn ", "there is no `const fn`", "a `const` may call any `fn`"),
    Form(r"§static |static §", "there is no `static`", "write `const`; no global can change"),
    Form(r"§enum ", "there is no `enum`", "give each case a `const`"),
    Form(r"§(impl|trait) ", "there are no methods", "write a `fn` that takes the struct"),
    Form(r"§import |use [\w. ]*\. §[*{] ", "a `use` names one whole module",
         "write `use falcon.fpr;` and then `fpr.mul(x, y)`"),
    Form(r"export §(const|struct|type|gadget) ", "only a `fn` can be exported",
         "leave out `export`: every item is visible to other modules"),
    Form(r"§mod \w+ [{;] ", "there is no `mod` item", "a module is a file: write `use name;`"),
    Form(r"(?<=[;{}] )(§(fn|use) |(type|struct|use) §)\w+ ", "this item is inside a function",
         "move it to the top level of the file"),
    Form(r"(?<=[<,] )§const \w+ : |(?<=< )\w+ §: ", "a generic is just a name",
         "write `fn f<N, T>(...)`; a call gives each an integer or a type"),
    Form(r"(?<=let |var )(§\[ |\w+ §\{ )", "only a tuple can be taken apart",
         "name each part by itself, like `let x = a[0];`"),
    Form(r"(?<=as )§\[ ", "`as` cannot make an array", "convert each element"),
    Form(r"(secret|public|arith) inout §", "`inout` comes before the label",
         "write `x: inout secret T`"),
    Form(r"(?<=[(,] )(inout|secret|public) §\w+ : ", "a label follows the `:`",
         "write `x: secret T` or `x: inout secret T`"),
    Form(r"(?<=[:>] )arith §", "`arith` follows `secret`", "write `secret arith T`"),
    Form(r"(?<=\[ )(secret|public) §", "an element has no label of its own",
         "label the whole array: `secret [T; N]`"),
    Form(r"inout §", "a call does not say `inout`", "only the parameter does: `x: inout T`"),
    Form(r"(?<=is )mimo §- sni ", "a claim is one word", "write `is mimo_sni`"),
    Form(r"\+ §\+ |- - §[;)] ", "there is no `++` or `--`", "write `x += 1;` or `x -= 1;`"),
    Form(r"<< §< |>> §> ", "there is no such operator", "rotate with `rotl(x, n)` or `rotr(x, n)`"),
    Form(r"\* §\* ", "there is no `**`", _POWER),
)  # fmt: skip

CHARACTERS = {
    "#": "there are no attributes and no preprocessor; comments start with `//`",
    "?": "choose with `if c { a } else { b }`, and stop with `fail;`",
    "'": "there are no lifetimes and no loop labels; a character is one byte, like 'a'",
}

NAMES = {
    "_": "`_` only drops a value; a length is written out, or named by a `const`",
    "bool": "write `u1`",
    "byte": "write `u8`",
    "usize": "write `int`",
    "isize": "write `int`",
    "size_t": "write `int`",
    "fail": "write `fail;` with its semicolon",
    "min": "write `if a < b { a } else { b }`",
    "max": "write `if a > b { a } else { b }`",
    "abs": "write `if x < 0 { -x } else { x }`",
    "pow": _POWER,
    "Vec": "write `[T; N]`, or `[T]` for a parameter of any length",
    **dict.fromkeys(("f32", "f64"), "there are no floats; `use falcon.fpr;` has binary64 on `u64`"),
    **{f"uint{n}_t": f"write `u{n}`" for n in (8, 16, 32, 64)},
    **{f"int{n}_t": f"write `i{n}`" for n in (8, 16, 32, 64)},
}

METHODS = {
    "len": "write `len(a)`",
    "wrapping_add": _WRAPS + "`a + b`",
    "wrapping_sub": _WRAPS + "`a - b`",
    "wrapping_mul": _WRAPS + "`a * b`",
    "wrapping_neg": _WRAPS + "`-a`",
    "wrapping_shl": "write `a << n`",
    "wrapping_shr": "write `a >> n`",
    "rotate_left": "write `rotl(x, n)`",
    "rotate_right": "write `rotr(x, n)`",
    "count_ones": "write `popcount(x)`",
    "leading_zeros": "write `clz(x)`",
    "rem_euclid": "write `x as mod<Q>`",
    "into": "convert with `as`",
    "clone": "leave it out: assigning or passing a value copies it",
    "copy_from_slice": "assign it: `a[lo..hi] = b;`",
    "fill": "assign it: `a = [x; N];`",
    "swap": "write `(a[i], a[j]) = (a[j], a[i]);`",
    **dict.fromkeys(("iter", "iter_mut", "map"), _BY_INDEX),
    **dict.fromkeys(
        ("to_le_bytes", "to_be_bytes"), "byte i from the low end is `x[8 * i..8 * i + 8]`"
    ),
    **{name: NAMES[name] for name in ("min", "max", "abs", "pow")},
}
