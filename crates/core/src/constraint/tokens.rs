//! Cuts a constraint into words, numbers and signs.

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Text(&'a str),
    Sign(&'static str),
}

/// As typed, and as read. Longer ones come first.
const SIGNS: [(&str, &str); 24] = [
    ("<=", "<="),
    (">=", ">="),
    ("==", "=="),
    ("!=", "!="),
    ("**", "^"),
    ("&&", "and"),
    ("||", "or"),
    ("≤", "<="),
    ("≥", ">="),
    ("≠", "!="),
    ("×", "*"),
    ("−", "-"),
    ("<", "<"),
    (">", ">"),
    ("=", "=="),
    ("+", "+"),
    ("-", "-"),
    ("*", "*"),
    ("/", "/"),
    ("%", "%"),
    ("^", "^"),
    ("(", "("),
    (")", ")"),
    (",", ","),
];

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "_.@".contains(character)
}

/// A `known` name is taken whole, even if it holds a sign, as `batch-size` does.
pub fn tokens<'a>(text: &'a str, known: &[&str]) -> Result<Vec<Token<'a>>, String> {
    let (mut rest, mut tokens) = (text.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|it| !is_in_name(it)).unwrap_or(rest.len());
        let is_here = |name: &&&str| rest.strip_prefix(**name).is_some_and(|after| !after.starts_with(is_in_name));
        let named = known.iter().filter(is_here).map(|name| name.len()).max().unwrap_or(0);
        let (token, length) = if "\"'`".contains(first) {
            let (inner, _) = rest[1..].split_once(first).ok_or_else(|| format!("a {first} is not closed"))?;
            (if first == '`' { Token::Name(inner) } else { Token::Text(inner) }, inner.len() + 2)
        } else if (first.is_ascii_digit() || first == '.')
            && let Some((number, length)) = number(rest, word)
        {
            (Token::Number(number), length)
        } else if first.is_ascii_digit() && named == 0 {
            return Err(format!("`{}` is not a number; write one such as 0.5 or 1e-4, with no unit", &rest[..word]));
        } else if word > 0 {
            let name = &rest[..if named > 0 { word.max(named) } else { path(rest, word, known) }];
            let keyword = ["and", "or"].into_iter().find(|keyword| keyword.eq_ignore_ascii_case(name) && named == 0);
            (keyword.map_or(Token::Name(name), Token::Sign), name.len())
        } else {
            let sign = SIGNS.iter().find(|(typed, _)| rest.starts_with(typed));
            sign.map(|(typed, read)| (Token::Sign(read), typed.len()))
                .ok_or_else(|| format!("`{first}` is not understood"))?
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The length of a metric's name such as `val/accuracy`, whose first part is `word` bytes long.
fn path(text: &str, mut word: usize, known: &[&str]) -> usize {
    while let Some(rest) = text[word..].strip_prefix('/').filter(|rest| rest.starts_with(char::is_alphabetic)) {
        let part = &rest[..rest.find(|it| !is_in_name(it)).unwrap_or(rest.len())];
        if known.contains(&part) || rest[part.len()..].starts_with('(') {
            break;
        }
        word += 1 + part.len();
    }
    word
}

/// The number that starts `text`, whose first `word` bytes hold no sign, and its length.
fn number(text: &str, word: usize) -> Option<(f64, usize)> {
    let exponent = text[word..].strip_prefix(['+', '-']).filter(|_| text[..word].ends_with(['e', 'E']));
    let length = word + exponent.map_or(0, |digits| 1 + digits.find(|it| !is_in_name(it)).unwrap_or(digits.len()));
    Some((text[..length].replace('_', "").parse().ok().filter(|it: &f64| it.is_finite())?, length))
}
